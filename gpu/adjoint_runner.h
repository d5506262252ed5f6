// Runs back projections on a GPU.
#ifndef RETICLE_GPU_ADJOINT_RUNNER_H_
#define RETICLE_GPU_ADJOINT_RUNNER_H_

#include <cuda_runtime_api.h>

#include <vector>

#include "absl/status/status.h"
#include "core/planning/bins.h"
#include "gpu/kernels/adjoint_tables.h"
#include "gpu/staging.h"

namespace reticle::gpu {

// One lane's back projections. It borrows the lane's memory, which nothing else may be using.
class AdjointRunner {
 public:
  // For the images, and for the terms' weights with their padding.
  static constexpr int64_t kScratchNumbers = 2 * BackProjection::kMostNumbers +
                                             kProductRowStep * BackProjection::kMostTerms +
                                             kProductTermStep * BackProjection::kMostRows;
  // For the weights, the terms' tables and a plan. A plan has at most a bin and a chain for a use.
  static constexpr int64_t kStagingBytes =
      BackProjection::kMostNumbers * sizeof(double) +
      BackProjection::kMostTerms * sizeof(Resampler) +
      BackProjection::kMostOneRowTerms * sizeof(TermShare) +
      BinPlan::kMostUses * (sizeof(TermUse) + sizeof(Bin) + sizeof(uint32_t)) +
      8 * TableWriter::kAlignment;

  // All the arguments must outlive it.
  AdjointRunner(const DeviceTraits& traits, Staging& staging, double* scratch, cudaStream_t stream)
      : traits_(traits), staging_(staging), scratch_(scratch), stream_(stream) {}

  // Runs it to its end.
  absl::Status Run(const BackProjection& projection);

 private:
  // Each of these queues the kernels for some of the chains, which are all that `chains` has.
  absl::Status AddProduct(const BackProjection& chains, const ImageRegions& images);
  absl::Status AddByBins(const BackProjection& chains, const ImageRegions& images);

  SampleWeights StageWeights(const BackProjection& projection);
  const Resampler* StageResamplers(const BackProjection& projection);
  // Queues copies between the host's images and those in the scratch memory.
  absl::Status CopyImages(const BackProjection& projection, cudaMemcpyKind kind);

  const DeviceTraits& traits_;
  Staging& staging_;
  double* const scratch_;
  cudaStream_t stream_;
  BinPlanner planner_;
  std::vector<int32_t> reticles_;  // Kept between calls only to save allocations.
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_ADJOINT_RUNNER_H_
