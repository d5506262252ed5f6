// The part of SessionState that checks an adjoint's arguments, and finds its weights.
#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "client/session/adjoint_run.h"
#include "client/session/session_state.h"
#include "core/model/limit_checks.h"
#include "core/numerics/pixels.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

// Weights and images that pass between a GPU and the host do so in blocks of this many numbers.
constexpr int64_t kCopiedNumbers = 2 << 20;

// With no samples, any number of rows is no weights, and is taken to be `otherwise`.
absl::StatusOr<int64_t> CountRows(int64_t weights, int64_t samples, int64_t otherwise) {
  if (samples == 0 ? weights == 0 : weights % samples == 0)
    return samples == 0 ? otherwise : weights / samples;
  return absl::InvalidArgumentError(absl::StrCat("there are ", weights, " weights for ", samples,
                                                 " samples; each row needs one for every sample"));
}

absl::Status CheckRoomForImages(std::span<double> images, int64_t rows, Shape scene) {
  if (std::ssize(images) / scene.pixels() == rows && images.size() % scene.pixels() == 0)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("there is room for ", images.size(), " pixels, and not for an image of ",
                   ToString(scene), " for each of ", rows, " rows of weights"));
}

// Calls `use(first_row, weights)` with each block of some weights on a GPU, as the host's float64.
absl::Status ForEachBlockOnHost(
    const GpuImages& weights, int gpu, int64_t block_rows,
    absl::FunctionRef<absl::Status(int64_t, std::span<const double>)> use) {
  GpuImages rows = weights;
  rows.shape.height = 1;
  rows.strides.frames = {{weights.shape.height, weights.strides.row}};
  std::vector<std::byte> stored;
  std::vector<double> wide;
  for (int64_t first = 0; first < weights.shape.height; first += block_rows) {
    wide.resize(std::min(block_rows, weights.shape.height - first) * weights.shape.width);
    stored.resize(wide.size() * PixelBytes(weights.type));
    RETICLE_RETURN_IF_ERROR(weights.memory->Read(gpu, rows, first, stored));
    WithStoredType(weights.type, [&]<typename T>(T /*pixel*/) {
      const StandardFloatEnvironment environment;
      const auto* bits = reinterpret_cast<const BitsFor<T>*>(stored.data());
      for (double& weight : wide) weight = ValueOfBits<T>(*bits++, IsBigEndian(weights.type));
    });
    RETICLE_RETURN_IF_ERROR(use(first, wide));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<double>> SessionState::Adjoint(std::span<const double> weights,
                                                          const Samples& samples) {
  RETICLE_ASSIGN_OR_RETURN(const SampleList list, ListSamples(samples));
  RETICLE_ASSIGN_OR_RETURN(const int64_t rows, CountRows(std::ssize(weights), list.count(), 1));
  RETICLE_RETURN_IF_ERROR(CheckAdjointSize(rows, options_.scene));
  std::vector<double> images(rows * options_.scene.pixels());
  RETICLE_RETURN_IF_ERROR(Adjoint(weights, samples, images));
  return images;
}

absl::Status SessionState::Adjoint(std::span<const double> weights, const Samples& samples,
                                   std::span<double> images) {
  RETICLE_ASSIGN_OR_RETURN(SampleList list, ListSamples(samples));
  RETICLE_ASSIGN_OR_RETURN(
      const int64_t rows,
      CountRows(std::ssize(weights), list.count(), std::ssize(images) / options_.scene.pixels()));
  RETICLE_RETURN_IF_ERROR(CheckRoomForImages(images, rows, options_.scene));
  // An engine knows only a part of the weights, and so could not give a bad one's row.
  RETICLE_RETURN_IF_ERROR(CheckWeightsAreFinite(weights, list.count(), 0));
  return RunAdjoint(std::move(list), {rows, weights}, {images.data()});
}

absl::Status SessionState::AdjointOnGpu(const GpuImages& weights, const Samples& samples,
                                        std::span<double> images) {
  RETICLE_ASSIGN_OR_RETURN(SampleList list, ListSamples(samples));
  const auto [rows, count] = weights.shape;
  if (count != list.count() || count == 0 || rows < 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there are ", ToString(weights.shape), " weights on the GPU for ", list.count(),
        " samples; give one or more rows, each with a weight for every sample, and at least one"));
  }
  RETICLE_RETURN_IF_ERROR(CheckRoomForImages(images, rows, options_.scene));
  RETICLE_ASSIGN_OR_RETURN(const GpuInput input,
                           GpuInput::Of(weights, transport_->gpu(), "weights"));
  if (input.frames() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("the weights are one image, and not ", input.frames()));
  }
  RETICLE_RETURN_IF_ERROR(input.CheckRoom(images, std::ssize(images), "images"));

  const int64_t each = options_.scene.pixels();
  const int64_t block_rows = CeilDiv(kCopiedNumbers, std::max<int64_t>(count, each));
  RETICLE_ASSIGN_OR_RETURN(const bool are_finite, weights.memory->AreFinite(input.gpu(), weights));
  if (!are_finite) {  // The host finds which is not.
    const auto check = [&](int64_t first, std::span<const double> block) {
      return CheckWeightsAreFinite(block, list.count(), first);
    };
    RETICLE_RETURN_IF_ERROR(ForEachBlockOnHost(weights, input.gpu(), block_rows, check));
  }
  if (transport_->gpu())
    return RunAdjoint(std::move(list), {.rows = rows, .on_gpu = {&weights}}, {images.data(), true});

  std::vector<double> on_host;
  const auto compute = [&](int64_t first, std::span<const double> block) -> absl::Status {
    const int64_t in_block = std::ssize(block) / list.count();
    on_host.resize(in_block * each);
    if (first > 0) transport_->BetweenParts();
    RETICLE_RETURN_IF_ERROR(RunAdjoint(list, {in_block, block}, {on_host.data()}));
    return input.Write(on_host, &images[first * each]);
  };
  return ForEachBlockOnHost(weights, input.gpu(), block_rows, compute);
}

absl::Status SessionState::RunAdjoint(SampleList samples, const Weights& weights,
                                      Destination images) {
  if (weights.rows == 0) return absl::OkStatus();
  while (!unreceived_.empty()) ReceiveAhead();
  const Rect scene{0, 0, options_.scene.height, options_.scene.width};
  AdjointRun run(*transport_, frames_made_, {std::move(samples), weights, scene}, images);
  const absl::Cleanup afterwards = [&] { status_.timings = run.timings(); };
  return run.Run();
}

}  // namespace reticle::client
