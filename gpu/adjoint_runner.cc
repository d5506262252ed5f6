#include "gpu/adjoint_runner.h"

#include <algorithm>

#include "gpu/cuda_handles.h"
#include "gpu/kernels/kernels.h"
#include "gpu/scan_plan.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// With fewer rows of weights, the tensor cores' kernel would be mostly idle.
constexpr int64_t kFewestProductRows = 9;
// The other kernel reads the weights of so many rows together.
constexpr int64_t kWeightRowStep = 4;

}  // namespace

absl::Status AdjointRunner::Run(const BackProjection& projection) {
  const DeviceSet& set = projection.set;
  const int64_t rows = projection.weights.rows;
  const bool is_product = traits_.has_float64_cores && rows >= kFewestProductRows && !set.sparse &&
                          projection.resampling == nullptr;
  WeighLaunch weighing = StageWeights(projection);
  weighing.weights = {
      scratch_ + BackProjection::kMostNumbers,
      static_cast<int32_t>(rows == 1 ? 1 : RoundUp(rows, is_product ? kWarpRows : kWeightRowStep))};
  weighing.images = {projection.writes_to_gpu ? projection.images : scratch_,
                     projection.writes_to_gpu ? projection.pitch : projection.region.pixels(),
                     projection.region, static_cast<int32_t>(rows)};
  weighing.clears = !projection.adds;
  AdjointLaunch launch{.set = ViewOf(set),
                       .resamplers = StageResamplers(projection),
                       .method = projection.resampling != nullptr ? MethodOf(*projection.resampling)
                                                                  : Interpolation{},
                       .entries = set.sparse.entries,
                       .tiles = set.sparse.tiles,
                       .weights = weighing.weights,
                       .images = weighing.images};
  if (projection.adds) RETICLE_RETURN_IF_ERROR(CopyImages(projection, cudaMemcpyHostToDevice));
  RETICLE_RETURN_IF_ERROR(staging_.Send());
  RETICLE_RETURN_IF_ERROR(Check(LaunchWeighing(weighing, stream_)));

  const int64_t staged_terms = staging_.used();
  RETICLE_RETURN_IF_ERROR(planner_.ForEachPlan(projection, [&](const BinPlan& plan) {
    RETICLE_RETURN_IF_ERROR(staging_.RewindWhenRead(staged_terms));
    launch.bins = staging_.AddTable<Bin>(plan.bins);
    launch.bin_count = static_cast<uint32_t>(plan.bins.size());
    launch.most_bin_pixels = plan.largest.pixels();
    launch.starts = staging_.AddTable<uint32_t>(plan.starts);
    launch.uses = staging_.AddTable<TermUse>(plan.uses);
    RETICLE_RETURN_IF_ERROR(staging_.Send());
    return Check(is_product ? LaunchAdjointProduct(launch, stream_)
                            : LaunchAdjoint(launch, stream_));
  }));
  RETICLE_RETURN_IF_ERROR(CopyImages(projection, cudaMemcpyDeviceToHost));
  staging_.Rewind(0);
  return Check(cudaStreamSynchronize(stream_));
}

WeighLaunch AdjointRunner::StageWeights(const BackProjection& projection) {
  const std::span<const Term> terms = projection.terms;
  const Weights& weights = projection.weights;
  WeighLaunch launch{.terms = static_cast<int32_t>(terms.size())};
  if (terms.empty()) return launch;
  if (!weights.on_gpu) {
    // Only these terms' weights cross the bus.
    const StandardFloatEnvironment environment;
    const auto [table, on_device] = staging_.AddRoom<double>(weights.rows * launch.terms);
    for (int64_t row = 0; row < weights.rows; ++row) {
      for (int32_t term = 0; term < launch.terms; ++term)
        table[row * launch.terms + term] = projection.WeightOf(row, term);
    }
    launch.samples = {reinterpret_cast<const std::byte*>(on_device),
                      launch.terms * int64_t{sizeof(double)}, sizeof(double), PixelType::kFloat64};
    return launch;
  }

  const GpuImages& image = *weights.on_gpu.images;
  const ImageStrides& strides = image.strides;
  launch.samples = {
      static_cast<const std::byte*>(strides.first_pixel) + weights.on_gpu.first * strides.row,
      strides.row, strides.column, image.type};
  int32_t next = terms[0].sample;
  if (std::ranges::all_of(
          terms, [&](const Term& term) { return term.share == 1 && term.sample == next++; })) {
    launch.samples.corner += terms[0].sample * strides.column;
    return launch;
  }
  const auto [table, on_device] = staging_.AddRoom<TermShare>(launch.terms);
  std::ranges::transform(terms, table,
                         [](const Term& term) { return TermShare{term.share, term.sample}; });
  launch.shares = on_device;
  return launch;
}

const Resampler* AdjointRunner::StageResamplers(const BackProjection& projection) {
  if (projection.resampling == nullptr) return nullptr;
  const StandardFloatEnvironment environment;
  const auto [table, on_device] = staging_.AddRoom<Resampler>(std::ssize(projection.terms));
  std::ranges::transform(projection.terms, table, [&](const Term& term) {
    return Resampler(*projection.resampling, projection.degrees[term.sample]);
  });
  return on_device;
}

absl::Status AdjointRunner::CopyImages(const BackProjection& projection, cudaMemcpyKind kind) {
  if (projection.writes_to_gpu) return absl::OkStatus();
  const int64_t pixels = projection.region.pixels();
  const int64_t rows = projection.weights.rows;
  const int64_t at_once = projection.pitch == pixels ? rows : 1;
  for (int64_t row = 0; row < rows; row += at_once) {
    double* to = projection.images + row * projection.pitch;
    double* from = scratch_ + row * pixels;
    if (kind == cudaMemcpyHostToDevice) std::swap(to, from);
    RETICLE_RETURN_IF_ERROR(
        Check(cudaMemcpyAsync(to, from, at_once * pixels * sizeof(double), kind, stream_)));
  }
  return absl::OkStatus();
}

}  // namespace reticle::gpu
