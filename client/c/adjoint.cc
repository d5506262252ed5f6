// The C functions for the adjoint, on the host and on a GPU.

#include <algorithm>
#include <vector>

#include "client/c/handles.h"
#include "core/gpu_memory.h"
#include "reticle/embedded.h"

namespace reticle::c {
namespace {

absl::Status CheckAdjoint(Shape scene, int64_t rows, const double* weights, size_t count,
                          const reticle_samples* samples, const double* images, size_t size) {
  RETICLE_RETURN_IF_ERROR(CheckSamplesOfFrame(samples));
  if (rows < 0) {
    return absl::InvalidArgumentError(absl::StrCat("there cannot be ", rows, " rows of weights"));
  }
  const int64_t each = samples->samples.count;
  RETICLE_RETURN_IF_ERROR(CheckArray("weights", weights, count, "elements", {rows, each}, [&] {
    return absl::StrCat(rows == 1 ? "" : absl::StrCat(rows, " rows of "), each, " samples");
  }));
  return CheckArray("images", images, size, "elements", {rows, scene.pixels()}, [&] {
    return absl::StrCat(rows, rows == 1 ? " image of " : " images of ", ToString(scene));
  });
}

// Puts row-major images in a GPU's memory into column-major order, by way of the host.
absl::Status ToColumnsOnGpu(Shape scene, std::span<double> images) {
  constexpr int64_t kBlockPixels = 1 << 20;
  // A row-major image is the column-major form of its own transpose, and Read gives rows.
  const ImageFormat transposed = {
      {scene.width, scene.height}, PixelType::kFloat64, PixelOrder::kColumnMajor};
  const int64_t count = std::ssize(images) / scene.pixels();
  const GpuImages all = transposed.OnGpu(images.data(), count, /*stream=*/nullptr);
  RETICLE_ASSIGN_OR_RETURN(const std::optional<int> gpu, all.memory->Locate(std::as_bytes(images)));
  if (!gpu) return absl::InvalidArgumentError("the images are not in a GPU's memory");
  const int64_t at_once = std::max<int64_t>(kBlockPixels / scene.pixels(), 1);
  std::vector<std::byte> block;
  for (int64_t first = 0; first < count; first += at_once) {
    block.resize(std::min(at_once, count - first) * transposed.bytes());
    RETICLE_RETURN_IF_ERROR(all.memory->Read(*gpu, all, first, block));
    std::byte* const place = std::as_writable_bytes(images).data() + first * transposed.bytes();
    RETICLE_RETURN_IF_ERROR(all.memory->Write(*gpu, block, place));
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

int reticle_session_adjoint(reticle_session* session, int64_t rows, const double* weights,
                            size_t count, const reticle_samples* samples, double* images,
                            size_t size) {
  return CallSession(session, [&] {
    ImageFormat format = session->scenes.format();
    format.type = PixelType::kFloat64;
    RETICLE_RETURN_IF_ERROR(
        CheckAdjoint(format.shape, rows, weights, count, samples, images, size));
    std::vector<double> row_major(format.is_column_major() ? format.shape.pixels() : 0);
    RETICLE_RETURN_IF_ERROR(
        session->session.Adjoint({weights, count}, samples->samples, {images, size}));
    for (int64_t row = 0; row < rows && format.is_column_major(); ++row) {
      double* const image = images + row * format.shape.pixels();
      std::copy_n(image, row_major.size(), row_major.begin());
      format.FromRows(row_major.data(), image);
    }
    return absl::OkStatus();
  });
}

int reticle_session_adjoint_on_gpu(reticle_session* session, int64_t rows, const double* weights,
                                   size_t count, const reticle_samples* samples, double* images,
                                   size_t size, void* stream) {
  return CallSession(session, [&] {
    const ImageFormat& format = session->scenes.format();
    RETICLE_RETURN_IF_ERROR(
        CheckAdjoint(format.shape, rows, weights, count, samples, images, size));
    if (rows == 0) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(CheckLimit("rows of weights on a GPU", rows, INT32_MAX, ""));
    const Shape matrix = {static_cast<int32_t>(rows), samples->samples.count};
    RETICLE_RETURN_IF_ERROR(session->session.AdjointOnGpu(OnGpu(weights, matrix, 1, stream),
                                                          samples->samples, {images, size}));
    if (!format.is_column_major()) return absl::OkStatus();
    return ToColumnsOnGpu(format.shape, {images, size});
  });
}

}  // extern "C"
}  // namespace reticle::c
