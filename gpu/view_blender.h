#ifndef RETICLE_GPU_VIEW_BLENDER_H_
#define RETICLE_GPU_VIEW_BLENDER_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "gpu/cuda_handles.h"
#include "gpu/staging.h"

namespace reticle::gpu {

// Holds the sums of a piece's views on the device, and blends them there into its radiances.
class ViewBlender {
 public:
  static constexpr int64_t kMostSums = 1 << 21;
  static_assert(kMostSums >= kMostViews * StackScan::kMostBlendedSamples);

  // All the arguments must outlive it. `staging` has room for a piece's views and the samples'
  // offsets, and is left as it was. Radiances for the host pass through `scratch`, which has room
  // for kMostSums.
  static absl::StatusOr<ViewBlender> Create(Staging& staging, std::byte* scratch,
                                            cudaStream_t stream);

  double* sums() const { return reinterpret_cast<double*>(sums_.get()); }

  // Writes the radiances of some of a stack's frames, and waits for them. The work that writes
  // their sums must be on the stream already.
  absl::Status Run(const StackScan& stack, int64_t first, int64_t frames);

 private:
  ViewBlender(Staging& staging, std::byte* scratch, DeviceBytes sums, cudaStream_t stream)
      : staging_(&staging), scratch_(scratch), sums_(std::move(sums)), stream_(stream) {}

  Staging* staging_;
  std::byte* scratch_;
  DeviceBytes sums_;
  cudaStream_t stream_;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_VIEW_BLENDER_H_
