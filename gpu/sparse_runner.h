// Runs scans and stacks of sparse sets on a GPU.
#ifndef RETICLE_GPU_SPARSE_RUNNER_H_
#define RETICLE_GPU_SPARSE_RUNNER_H_

#include <cuda_runtime_api.h>
#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "core/planning/products.h"
#include "core/planning/sparse_plan.h"
#include "gpu/table_writer.h"

namespace reticle::gpu {

class SparseRunner final : private TableWriter {
 public:
  // `scratch` and `radiances` are as a ScanRunner's `tile_sums` and `radiances`. Nothing else may
  // be using them during a Run.
  SparseRunner(std::byte* scratch, double* radiances, cudaStream_t stream)
      : scratch_(scratch), radiances_(radiances), stream_(stream) {}

  // Runs a product to its end. Its samples may be at any offsets.
  absl::Status Run(const Product& product);

 private:
  // `part` has the plan's samples.
  absl::Status RunPart(const Product& part, const SparsePlan& plan);
  const std::byte* AddBytes(Bytes table) override;

  std::byte* const scratch_;  // The tables, then the tiles' sums, and then any radiances.
  double* const radiances_;
  cudaStream_t stream_;
  SparsePlanner planner_;
  std::vector<std::byte> tables_;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_SPARSE_RUNNER_H_
