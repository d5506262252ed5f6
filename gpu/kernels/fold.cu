// The kernels that add tiles' sums into radiances: a warp for each of a scan's, and a thread for
// each of a product's.

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/product.cuh"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

// These constants are tuning, and change no result.
constexpr int kFoldWarps = 4;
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

__global__ void __launch_bounds__(kFoldWarps* kAccumulators)
    SumSamples(const FoldLaunch launch, const double* tile_sums, double* __restrict__ radiances) {
  const uint32_t sample = WarpIndex();
  if (sample >= launch.samples) return;
  const auto [sums, end, own_place] =
      launch.table != nullptr
          ? launch.table[sample]
          : TileSums{tile_sums + sample * launch.tiles, launch.tiles,
                     launch.radiances != nullptr ? launch.radiances + sample : nullptr};
  WaitForEarlierKernel();

  double own = 0;
  for (uint32_t start = 0, block = 0; start < end; start += kTilesPerBlock, ++block) {
    const double block_sum = SumBlock(sums, start, min(end, start + kTilesPerBlock));
    if (block % kAccumulators == threadIdx.x) own = __dadd_rn(own, block_sum);
  }
  // With one block, the other threads would add only zeros.
  const double sum = end <= kTilesPerBlock ? own : FoldWarp(own);
  if (threadIdx.x == 0)
    *(own_place != nullptr ? own_place : radiances + sample) = WithCanonicalNan(sum);
}

// Adds up `count` numbers that are `stride` apart, by dealing them as docs/numerics.md defines.
__device__ double Deal(const double* numbers, int count, int64_t stride) {
  double accumulators[kAccumulators] = {};
#pragma unroll 1
  for (int first = 0; first < count; first += kAccumulators) {
    // All the loads are under way before any is waited for.
    double loaded[kAccumulators];
#pragma unroll
    for (int i = 0; i < kAccumulators; ++i) {
      loaded[i] = first + i < count ? __ldcg(numbers + (first + i) * stride) : 0.0;
    }
#pragma unroll
    for (int i = 0; i < kAccumulators; ++i) {
      accumulators[i] = __dadd_rn(accumulators[i], loaded[i]);
    }
  }
#pragma unroll
  for (int from = kAccumulators - 1; from > 0; --from) {
    double& sum = accumulators[from - (1 << (31 - __clz(from)))];  // Clears the top bit.
    sum = __dadd_rn(sum, accumulators[from]);
  }
  return accumulators[0];
}

constexpr int kProductFoldThreads = 64;

// Each thread has one radiance, and leaves each block's sum in place of the block's first tile's.
__global__ void __launch_bounds__(kProductFoldThreads, 4)
    FoldProduct(const __grid_constant__ ProductLaunch launch) {
  const int radiance = blockIdx.x * kProductFoldThreads + threadIdx.x;
  WaitForEarlierKernel();
  if (radiance >= launch.frame_count * launch.reticle_count) return;
  const int64_t pitch = launch.sum_columns();
  const int64_t plane = pitch * launch.frame_panels() * kPanel;
  const int frame = radiance / launch.reticle_count;
  const int sample = radiance % launch.reticle_count;
  double* sums = TileSumOf(launch, 0, frame, sample);
  const int tiles = TileCount(launch.set.reticle);
  const int blocks = BlockCount(launch.set.reticle);
  double sum = 0;
  // One more round deals the blocks, if there are several.
#pragma unroll 1
  for (int block = 0; block < (blocks > 1 ? blocks + 1 : 1); ++block) {
    const bool last = block == blocks;
    double* const first = last ? sums : sums + block * kTilesPerBlock * plane;
    sum = Deal(first, last ? blocks : min(kTilesPerBlock, tiles - block * kTilesPerBlock),
               last ? kTilesPerBlock * plane : plane);
    if (blocks > 1) *first = sum;
  }
  launch.radiances[frame * launch.pitch + sample] = WithCanonicalNan(sum);
}

}  // namespace

cudaError_t LoadFoldKernel(DeviceTraits& traits) {
  cudaFuncAttributes attributes{};
  const cudaError_t error = cudaFuncGetAttributes(&attributes, SumSamples);
  // If built for Hopper or later, SumSamples waits for the scan by itself. It can then be started
  // while the scan still runs, which hides its launch.
  traits.fold_starts_early = attributes.ptxVersion >= 90;
  return error == cudaSuccess ? Preload(FoldProduct) : error;
}

cudaError_t LaunchFold(const FoldLaunch& launch, const double* tile_sums, double* radiances,
                       cudaStream_t stream) {
  const LaunchShape shape{dim3(CeilDiv(launch.samples, kFoldWarps)),
                          dim3(kAccumulators, kFoldWarps), 0, launch.starts_early};
  return LaunchKernel(SumSamples, shape, stream, launch, tile_sums, radiances);
}

cudaError_t LaunchProductFold(const ProductLaunch& launch, cudaStream_t stream) {
  const int64_t radiances = int64_t{launch.frame_count} * launch.reticle_count;
  const LaunchShape shape{dim3(CeilDiv(radiances, kProductFoldThreads)), dim3(kProductFoldThreads),
                          0, launch.starts_early};
  return LaunchKernel(FoldProduct, shape, stream, launch);
}

}  // namespace reticle::gpu
