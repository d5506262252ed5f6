#include "engine/jobs/job.h"

#include <algorithm>

#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

template <typename T>
int64_t BytesIn(const std::vector<T>& values) {
  return static_cast<int64_t>(values.size() * sizeof(T));
}

absl::Status ReadRows(Backend& backend, DeviceScene canvas, int32_t first, std::span<double> rows) {
  const std::byte* pixels =
      canvas.pixels + int64_t{first} * canvas.shape.width * PixelBytes(canvas.type);
  if (canvas.type == PixelType::kFloat64) return backend.Read(pixels, std::as_writable_bytes(rows));
  std::vector<float> narrow(rows.size());
  RETICLE_RETURN_IF_ERROR(backend.Read(pixels, std::as_writable_bytes(std::span(narrow))));
  const StandardFloatEnvironment environment;
  std::ranges::copy(narrow, rows.begin());
  return absl::OkStatus();
}

}  // namespace

int64_t Job::table_bytes() const {
  return BytesIn(edits.rects) + BytesIn(placements) + BytesIn(degrees) + BytesIn(blends) +
         BytesIn(unblended) + BytesIn(changed_by_layers) + (drawing ? drawing->bytes() : 0);
}

std::vector<Rect> Job::Windows() const {
  return compose ? std::vector{compose->In(scene.shape)} : WindowsOf(placements, set.shape.reticle);
}

int64_t Job::WorkPerSample() const {
  // A tile counts as full, since a partial one takes about as long.
  const int64_t pixels = int64_t{TileCount(set.shape.reticle)} * kTilePixels;
  if (!resampling) return pixels;
  if (blends.empty()) return pixels * CostPerPixel(*resampling);
  // Neighbours share the turning of the template.
  return pixels * (1 + CostPerPixel(*resampling) * std::ssize(blends) / std::ssize(placements));
}

int64_t Job::PartsPerSample(int64_t work, const BackendInfo& backend) const {
  if (!resampling || !backend.splits_samples) return 1;
  const Shape reticle = set.shape.reticle;
  return std::min<int64_t>(CeilDiv(reticle.pixels() * CostPerPixel(*resampling), work),
                           int64_t{TileCount(reticle)} * kTileRows);
}

std::optional<SamplePart> Job::Part(int64_t index, int64_t parts) {
  if (parts == 1) return std::nullopt;
  const int64_t rows = int64_t{TileCount(set.shape.reticle)} * kTileRows;
  return SamplePart{static_cast<int32_t>(rows * index / parts),
                    static_cast<int32_t>(rows * (index + 1) / parts), &carry};
}

absl::Status Job::Finish(Backend& backend) {
  if (compose && canvas) return ReadRows(backend, *canvas, compose->first, result);
  if (!blends.empty()) BlendNeighbours(blends, radiances, result);
  return absl::OkStatus();
}

}  // namespace reticle::engine
