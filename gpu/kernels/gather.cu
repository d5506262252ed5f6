// The kernel that copies frames which the others cannot read as they are. It deals with strides,
// byte order, types and skipped NaNs. A block moves 32 x 32 pixels through shared memory, so that
// its reads and its writes are both coalesced, even from columns.

#include "core/numerics/summation.h"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/pixels.cuh"

namespace reticle::gpu {
namespace {

constexpr int kBlockSide = 32;
constexpr int kGatherWarps = 8;

__global__ void __launch_bounds__(kBlockSide* kGatherWarps)
    GatherFrames(const __grid_constant__ GatherLaunch launch) {
  __shared__ double block[kBlockSide][kBlockSide + 1];
  const Shape shape = launch.shape;
  const auto across = static_cast<unsigned>(CeilDiv(shape.width, kBlockSide));
  const auto down = static_cast<unsigned>(CeilDiv(shape.height, kBlockSide));
  const int frame = static_cast<int>(blockIdx.x / (across * down));
  const int top = static_cast<int>(blockIdx.x / across % down) * kBlockSide;
  const int left = static_cast<int>(blockIdx.x % across) * kBlockSide;
  const int lane = static_cast<int>(threadIdx.x);
  const bool reads_down = llabs(launch.row_stride) < llabs(launch.column_stride);
  const std::byte* corner = launch.frames[frame];
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.y); i < kBlockSide; i += kGatherWarps) {
    const int row = reads_down ? lane : i;
    const int column = reads_down ? i : lane;
    if (top + row >= shape.height || left + column >= shape.width) continue;
    block[row][column] = LoadAnyPixel(
        corner + (top + row) * launch.row_stride + (left + column) * launch.column_stride,
        launch.from_type);
  }
  __syncthreads();
#pragma unroll 1
  for (int row = static_cast<int>(threadIdx.y); row < kBlockSide; row += kGatherWarps) {
    if (top + row >= shape.height || left + lane >= shape.width) continue;
    const int64_t at = (int64_t{frame} * shape.height + top + row) * shape.width + left + lane;
    const double value = block[row][lane];
    StoreAnyPixel(launch.skips_nans && isnan(value) ? 0 : value, launch.to_type,
                  launch.to + at * PixelBytes(launch.to_type));
  }
}

}  // namespace

cudaError_t LoadGatherKernel() { return Preload(GatherFrames); }

cudaError_t LaunchGather(const GatherLaunch& launch, cudaStream_t stream) {
  const int64_t blocks =
      CeilDiv(launch.shape.height, kBlockSide) * CeilDiv(launch.shape.width, kBlockSide);
  return LaunchKernel(GatherFrames,
                      {dim3(launch.frame_count * blocks), dim3(kBlockSide, kGatherWarps)}, stream,
                      launch);
}

}  // namespace reticle::gpu
