// The kernel that blends the sums of frames' views into radiances, with a thread for each.

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"

namespace reticle::gpu {
namespace {

constexpr int kBlendThreads = 256;

__global__ void __launch_bounds__(kBlendThreads)
    BlendFrames(const __grid_constant__ BlendLaunch launch) {
  const int radiance = static_cast<int>(blockIdx.x * kBlendThreads + threadIdx.x);
  const int frame = radiance / launch.sample_count;
  const int sample = radiance % launch.sample_count;
  if (frame >= launch.frame_count) return;
  const FrameViews views = launch.frames[frame];
  const double* sums = launch.sums + (views.first - launch.frames[0].first) * launch.sample_count;
  launch.radiances[frame * launch.pitch + sample] =
      ViewBlend(launch.samples[sample], views, launch.sample_count)(sums + sample);
}

}  // namespace

cudaError_t LoadBlendKernel() { return Preload(BlendFrames); }

cudaError_t LaunchBlend(const BlendLaunch& launch, cudaStream_t stream) {
  const dim3 grid(CeilDiv(int64_t{launch.frame_count} * launch.sample_count, kBlendThreads));
  return LaunchKernel(BlendFrames, {grid, dim3(kBlendThreads)}, stream, launch);
}

}  // namespace reticle::gpu
