// The second step of a radiance: one warp sums a sample's tiles into blocks, and those into one.

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

// Tuning. Neither changes a result.
constexpr int kWarps = 4;
constexpr int kLoadsInFlight = 8;

// Every thread gets the sum of the tile sums from `first` up to `end`.
__device__ double SumBlock(const double* tile_sums, uint32_t first, uint32_t end) {
  double own = 0;
  for (uint32_t next = first; next < end; next += kLoadsInFlight * kAccumulators) {
    double loaded[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const uint32_t tile = next + i * kAccumulators + threadIdx.x;
      loaded[i] = tile < end ? __ldcg(tile_sums + tile) : 0.0;
    }
#pragma unroll
    for (const double tile_sum : loaded) own = __dadd_rn(own, tile_sum);
  }
  return __shfl_sync(kWholeWarp, FoldWarp(own), 0);
}

__global__ void __launch_bounds__(kWarps* kAccumulators)
    SumSamples(const FoldLaunch launch, const double* tile_sums, double* __restrict__ radiances) {
  const uint32_t sample = WarpIndex();
  if (sample >= launch.samples) return;
  const auto [sums, end] = launch.table != nullptr
                               ? launch.table[sample]
                               : TileSums{tile_sums + sample * launch.tiles, launch.tiles};
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif

  double own = 0;
  for (uint32_t start = 0, block = 0; start < end; start += kTilesPerBlock, ++block) {
    const double block_sum = SumBlock(sums, start, min(end, start + kTilesPerBlock));
    if (block % kAccumulators == threadIdx.x) own = __dadd_rn(own, block_sum);
  }
  // With one block, the other threads would add only zeros.
  const double sum = end <= kTilesPerBlock ? own : FoldWarp(own);
  if (threadIdx.x == 0) {
    radiances[sample] = isnan(sum) ? __longlong_as_double(kCanonicalNanBits) : sum;
  }
}

}  // namespace

cudaError_t LoadFoldKernel(DeviceTraits& traits) {
  cudaFuncAttributes attributes{};
  const cudaError_t error = cudaFuncGetAttributes(&attributes, SumSamples);
  // As built for such a device, SumSamples waits for the scan by itself. It can then be started
  // while the scan still runs, which hides its launch.
  traits.fold_starts_early = attributes.ptxVersion >= 90;
  return error;
}

cudaError_t LaunchFold(const FoldLaunch& launch, const double* tile_sums, double* radiances,
                       cudaStream_t stream) {
  const LaunchShape shape{dim3(CeilDiv(launch.samples, kWarps)), dim3(kAccumulators, kWarps), 0,
                          launch.starts_early};
  return LaunchKernel(SumSamples, shape, stream, launch, tile_sums, radiances);
}

}  // namespace reticle::gpu
