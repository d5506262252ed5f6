// Runs edits, drawings and scans on a GPU.
#ifndef RETICLE_GPU_SCAN_RUNNER_H_
#define RETICLE_GPU_SCAN_RUNNER_H_

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "core/backend.h"
#include "gpu/draw_plan.h"
#include "gpu/scan_plan.h"
#include "gpu/staging.h"

namespace reticle::gpu {

// Queues a staged plan's kernels. Its tables must precede them on the stream.
absl::Status LaunchPlan(const ScanPlan& plan, double* radiances, cudaStream_t stream);

// Gathers one lane's edits, drawings and scans until its memory is full or Flush is called, and
// then runs them to their end.
class ScanRunner {
 public:
  // Pixels take up to this much of the staging memory, from its start, and tables follow.
  static constexpr int64_t kMaxPixelBytes = 16 << 20;
  static constexpr size_t kMaxPatches = 8192;
  static constexpr int64_t kStagingBytes = kMaxPixelBytes +
                                           kMaxPatches * (sizeof(Patch) + sizeof(PatchList)) +
                                           2 * Staging::kAlignment + ScanPlan::kMaxTableBytes;

  // All the arguments must outlive it. `tile_sums` is as for ScanPlan, and `radiances` is pinned
  // room for ScanPlan::kMaxSamples. The last kernel writes there, which saves a copy.
  ScanRunner(const DeviceTraits& traits, Staging& staging, double* tile_sums, double* radiances,
             cudaStream_t stream);

  absl::Status AddEdit(const Edit& edit);
  absl::Status AddDrawing(const Drawing& drawing);
  absl::Status AddScan(Scan scan);
  absl::Status Flush();
  // Drops what has been added. The stream must have finished with any of it.
  void Clear();

  // Leaves so much of the staging memory to a stack's frames. Nothing may be gathered as yet.
  void SetAside(int64_t bytes) { staging_.Rewind(set_aside_ = bytes); }

 private:
  absl::Status Launch();

  Staging& staging_;
  double* const radiances_;
  cudaStream_t stream_;
  int64_t set_aside_ = 0;

  // These hold what has been gathered for the next Flush.
  std::vector<Patch> patches_;
  std::vector<PatchList> lists_;
  int32_t list_rows_ = 0;
  int32_t most_rows_ = 0;
  DrawPlan drawings_;
  ScanPlan plan_;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_SCAN_RUNNER_H_
