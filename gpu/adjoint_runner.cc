#include "gpu/adjoint_runner.h"

#include <algorithm>

#include "core/numerics/adjoint.h"
#include "gpu/cuda_handles.h"
#include "gpu/kernels/kernels.h"
#include "gpu/scan_plan.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// One row's product gives each warp of a block a chain, so a short one among other terms would
// leave the device idle.
constexpr int64_t kFewestOneRowTerms = 8 * kChainTerms;

// How many of the terms, in whole chains, are at the offset of the first.
int64_t CountInProduct(std::span<const Term> terms) {
  const auto other = std::ranges::find_if(terms, [first = terms[0].at](const Term& term) {
    return term.at.top != first.top || term.at.left != first.left;
  });
  const int64_t count = other - terms.begin();
  return other == terms.end() ? count : count - count % kChainTerms;
}

}  // namespace

absl::Status AdjointRunner::Run(const BackProjection& projection) {
  const int64_t rows = projection.weights.rows;
  const ImageRegions images{
      projection.writes_to_gpu ? projection.images : scratch_,
      projection.writes_to_gpu ? projection.pitch : projection.region.pixels(), projection.region,
      static_cast<int32_t>(rows)};
  if (projection.adds) {
    RETICLE_RETURN_IF_ERROR(CopyImages(projection, cudaMemcpyHostToDevice));
  } else if (projection.terms.empty()) {
    RETICLE_RETURN_IF_ERROR(Check(LaunchClear(images, stream_)));
  }

  // The tensor cores would take as long for a few rows as for kProductRowStep.
  const bool may_multiply = !projection.set.sparse && projection.resampling == nullptr &&
                            (rows == 1 || (rows > kSharedRows && traits_.has_float64_cores));
  const int64_t fewest = std::min(std::ssize(projection.terms), rows == 1 ? kFewestOneRowTerms : 1);
  const auto product_at = [&](std::span<const Term> terms) {
    const int64_t count = may_multiply ? CountInProduct(terms) : 0;
    return count >= fewest ? count : 0;
  };
  BackProjection chains = projection;
  for (std::span<const Term> rest = projection.terms; !rest.empty(); chains.adds = true) {
    const int64_t in_product = product_at(rest);
    int64_t count = in_product > 0 ? in_product : kChainTerms;
    while (in_product == 0 && count < std::ssize(rest) && product_at(rest.subspan(count)) == 0)
      count += kChainTerms;
    chains.terms = rest.first(std::min(count, std::ssize(rest)));
    rest = rest.subspan(chains.terms.size());
    RETICLE_RETURN_IF_ERROR(staging_.RewindWhenRead(0));
    RETICLE_RETURN_IF_ERROR(in_product > 0 ? AddProduct(chains, images)
                                           : AddByBins(chains, images));
  }
  RETICLE_RETURN_IF_ERROR(CopyImages(projection, cudaMemcpyDeviceToHost));
  staging_.Rewind(0);
  return Check(cudaStreamSynchronize(stream_));
}

absl::Status AdjointRunner::AddProduct(const BackProjection& chains, const ImageRegions& images) {
  const Placement at = chains.terms[0].at;
  const Shape reticle = chains.set.shape.reticle;
  const Rect reach = Intersection({at.top, at.left, reticle.height, reticle.width}, chains.region);
  if (!chains.adds && reach != chains.region)
    RETICLE_RETURN_IF_ERROR(Check(LaunchClear(images, stream_)));
  if (reach.pixels() == 0) return absl::OkStatus();
  reticles_.resize(chains.terms.size());
  std::ranges::transform(chains.terms, reticles_.begin(),
                         [](const Term& term) { return term.at.reticle; });
  const AdjointProduct launch{
      .set = ViewOf(chains.set),
      .reticles = staging_.AddList<int32_t>(reticles_),
      .top = at.top,
      .left = at.left,
      .part = {reach.top - at.top, reach.left - at.left, reach.height, reach.width},
      .weights = StageWeights(chains),
      .packed = scratch_ + BackProjection::kMostNumbers,
      .images = images,
      .adds = chains.adds};
  RETICLE_RETURN_IF_ERROR(staging_.Send());
  return Check(LaunchAdjointProduct(launch, stream_));
}

absl::Status AdjointRunner::AddByBins(const BackProjection& chains, const ImageRegions& images) {
  if (!chains.adds) RETICLE_RETURN_IF_ERROR(Check(LaunchClear(images, stream_)));
  const SampleWeights weights = StageWeights(chains);
  const int32_t rows = images.count;
  AdjointLaunch launch{
      .set = ViewOf(chains.set),
      .resamplers = StageResamplers(chains),
      .method = chains.resampling != nullptr ? MethodOf(*chains.resampling) : Interpolation{},
      .entries = chains.set.sparse.entries,
      .tiles = chains.set.sparse.tiles,
      .weights = {scratch_ + BackProjection::kMostNumbers,
                  static_cast<int32_t>(rows == 1 ? 1 : RoundUp(rows, kSharedRows))},
      .images = images};
  RETICLE_RETURN_IF_ERROR(staging_.Send());
  RETICLE_RETURN_IF_ERROR(Check(LaunchWeighing(weights, rows, launch.weights, stream_)));

  const int64_t staged_terms = staging_.used();
  return planner_.ForEachPlan(chains, [&](const BinPlan& plan) {
    RETICLE_RETURN_IF_ERROR(staging_.RewindWhenRead(staged_terms));
    launch.bins = staging_.AddTable<Bin>(plan.bins);
    launch.bin_count = static_cast<uint32_t>(plan.bins.size());
    launch.most_bin_pixels = plan.largest.pixels();
    launch.starts = staging_.AddTable<uint32_t>(plan.starts);
    launch.uses = staging_.AddTable<TermUse>(plan.uses);
    RETICLE_RETURN_IF_ERROR(staging_.Send());
    return Check(LaunchAdjoint(launch, stream_));
  });
}

SampleWeights AdjointRunner::StageWeights(const BackProjection& projection) {
  const std::span<const Term> terms = projection.terms;
  const Weights& weights = projection.weights;
  SampleWeights staged{.terms = static_cast<int32_t>(terms.size())};
  if (!weights.on_gpu) {
    // Only these terms' weights cross the bus.
    const StandardFloatEnvironment environment;
    const auto [table, on_device] = staging_.AddRoom<double>(weights.rows * staged.terms);
    for (int64_t row = 0; row < weights.rows; ++row) {
      for (int32_t term = 0; term < staged.terms; ++term)
        table[row * staged.terms + term] = projection.WeightOf(row, term);
    }
    staged.samples = {reinterpret_cast<const std::byte*>(on_device),
                      staged.terms * int64_t{sizeof(double)}, sizeof(double), PixelType::kFloat64};
    return staged;
  }

  const GpuImages& image = *weights.on_gpu.images;
  const ImageStrides& strides = image.strides;
  staged.samples = {
      static_cast<const std::byte*>(strides.first_pixel) + weights.on_gpu.first * strides.row,
      strides.row, strides.column, image.type};
  int32_t next = terms[0].sample;
  if (std::ranges::all_of(
          terms, [&](const Term& term) { return term.share == 1 && term.sample == next++; })) {
    staged.samples.corner += terms[0].sample * strides.column;
    return staged;
  }
  const auto [table, on_device] = staging_.AddRoom<TermShare>(staged.terms);
  std::ranges::transform(terms, table,
                         [](const Term& term) { return TermShare{term.share, term.sample}; });
  staged.shares = on_device;
  return staged;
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
