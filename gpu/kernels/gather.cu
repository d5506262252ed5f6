// The kernels that copy frames which the others cannot read as they are. They deal with strides,
// byte order, types, skipped NaNs and partial frames.

#include "core/numerics/summation.h"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/pixels.cuh"

namespace reticle::gpu {
namespace {

constexpr int kBlockSide = 32;
constexpr int kGatherWarps = 8;

// A block moves 32 x 32 pixels through shared memory, so that its reads and its writes are both
// coalesced, even from columns.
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

constexpr int kScatterThreads = 256;
constexpr int kScatterFrames = 4;

// A thread finds the place of one of a part's pixels, and moves that pixel of a few frames.
__global__ void __launch_bounds__(kScatterThreads)
    ScatterRuns(const __grid_constant__ ScatterLaunch launch) {
  const int pixel = static_cast<int>(blockIdx.x * kScatterThreads + threadIdx.x);
  if (pixel >= launch.part_pixels) return;
  int run = 0;
  for (int end = launch.run_count; end - run > 1;) {
    const int middle = (run + end) / 2;
    (launch.runs[middle].in_part <= pixel ? run : end) = middle;
  }
  const int place = launch.runs[run].in_frame + pixel - launch.runs[run].in_part;
  const int64_t first = int64_t{blockIdx.y} * kScatterFrames;
  for (int64_t frame = first; frame < first + kScatterFrames && frame < launch.frame_count;
       ++frame) {
    const double value = LoadAnyPixel(
        launch.parts + (frame * launch.part_pixels + pixel) * PixelBytes(launch.from_type),
        launch.from_type);
    StoreAnyPixel(launch.skips_nans && isnan(value) ? 0 : value, launch.to_type,
                  launch.to + (frame * launch.frame_pixels + place) * PixelBytes(launch.to_type));
  }
}

}  // namespace

cudaError_t LoadGatherKernels() { return Preload(GatherFrames, ScatterRuns); }

cudaError_t LaunchScatter(const ScatterLaunch& launch, cudaStream_t stream) {
  const dim3 grid(CeilDiv(launch.part_pixels, kScatterThreads),
                  CeilDiv(launch.frame_count, kScatterFrames));
  return LaunchKernel(ScatterRuns, {grid, dim3(kScatterThreads)}, stream, launch);
}

cudaError_t LaunchGather(const GatherLaunch& launch, cudaStream_t stream) {
  const int64_t blocks =
      CeilDiv(launch.shape.height, kBlockSide) * CeilDiv(launch.shape.width, kBlockSide);
  return LaunchKernel(GatherFrames,
                      {dim3(launch.frame_count * blocks), dim3(kBlockSide, kGatherWarps)}, stream,
                      launch);
}

}  // namespace reticle::gpu
