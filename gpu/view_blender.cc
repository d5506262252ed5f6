#include "gpu/view_blender.h"

#include <utility>

#include "gpu/kernels/kernels.h"
#include "util/status_macros.h"

namespace reticle::gpu {

absl::StatusOr<ViewBlender> ViewBlender::Create(Staging& staging, std::byte* scratch,
                                                cudaStream_t stream) {
  RETICLE_ASSIGN_OR_RETURN(DeviceBytes sums, AllocateOnDevice(kMostSums * sizeof(double)));
  return ViewBlender(staging, scratch, std::move(sums), stream);
}

absl::Status ViewBlender::Run(const StackScan& stack, int64_t first, int64_t frames) {
  const int64_t samples = std::ssize(stack.sample_offsets);
  const bool stays = stack.scan.writes_to_gpu;
  double* const rows = stack.RadiancesOf(first);
  const int64_t staged = staging_->used();
  const BlendLaunch launch{.frames = staging_->AddTable(stack.views.subspan(first, frames)),
                           .frame_count = static_cast<int32_t>(frames),
                           .samples = staging_->AddTable(stack.sample_offsets),
                           .sample_count = static_cast<int32_t>(samples),
                           .sums = sums(),
                           .radiances = stays ? rows : reinterpret_cast<double*>(scratch_),
                           .pitch = stays ? stack.pitch : samples};
  RETICLE_RETURN_IF_ERROR(staging_->Send());
  RETICLE_RETURN_IF_ERROR(Check(LaunchBlend(launch, stream_)));
  if (!stays) {
    const int64_t row_bytes = samples * int64_t{sizeof(double)};
    RETICLE_RETURN_IF_ERROR(
        Check(cudaMemcpy2DAsync(rows, stack.pitch * sizeof(double), scratch_, row_bytes, row_bytes,
                                frames, cudaMemcpyDeviceToHost, stream_)));
  }
  return staging_->RewindWhenRead(staged);
}

}  // namespace reticle::gpu
