// The kernels that sum each tile of a scan's stored reticles. fold.cu adds those into radiances.

#include "gpu/kernels/bundle.cuh"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

// These set the warps in a block, and the blocks that fit a multiprocessor. They change no result.
template <typename T>
constexpr int kBundleBlocks = sizeof(T) == sizeof(double) ? 4 : 8;
constexpr int kLoneWarps = 4;
template <typename T>
constexpr int kLoneBlocks = sizeof(T) == sizeof(double) ? 4 : 5;

// A warp holds one tile of one reticle in registers, and passes each window of its bundle under
// it. So a batch reads and widens a reticle once, not once for every frame.
template <typename T, bool kPlain>
__global__ void __launch_bounds__(kBundleWarps* kAccumulators, kBundleBlocks<T>)
    SumBundleTiles(const ScanLaunch launch) {
  LetNextKernelStart();
  if (WarpIndex() >= launch.jobs) return;
  const BundleJob job(launch);
  if (!kPlain && job.SumIfZero()) return;
  const Tile tile = job.tile;

  // Each load is issued before the one before it is waited for, so that their latencies overlap.
  Window window = job.windows[0];
  const ThreadPixels<float> narrow = job.ReadOwnReticle<kPlain>();
  ThreadPixels<T> scene = ReadScene<T>(window, tile);
  const ThreadPixels<double> reticle = Widen(narrow);
  for (uint32_t next = 1; next <= job.bundle.windows; ++next) {
    const bool more = next < job.bundle.windows;
    if (more) window = job.windows[next];
    const double own = SumProducts<false>(reticle, scene);
    // The address is read only now, since there is no register to keep it in.
    double* const destination = job.windows[next - 1].sums + job.tile_index;
    if (more) scene = ReadScene<T>(window, tile);
    const bool has_nan = kMayHide<T> && __any_sync(kWholeWarp, isnan(own)) != 0;
    const double sum = FoldWarp(own);
    if (tile.thread == 0) *destination = sum;
    if constexpr (kMayHide<T>) {
      if (has_nan) return SumBundleHiding<T>(launch);
    }
  }
}

// A warp has one tile of one sample. It keeps no reticle in registers, so more warps fit a
// multiprocessor and more loads are in flight.
template <typename T>
__global__ void __launch_bounds__(kLoneWarps* kAccumulators, kLoneBlocks<T>)
    SumLoneTiles(const __grid_constant__ LoneLaunch launch, double* __restrict__ tile_sums) {
  LetNextKernelStart();
  const uint32_t tiles = TileCount(launch.reticle);
  const uint32_t tile_index = WarpIndex() / launch.samples;
  const uint32_t sample = WarpIndex() % launch.samples;
  if (tile_index >= tiles) return;
  const Tile tile(launch.reticle, TilesAcross(launch.reticle), tile_index);
  const auto at = launch.placements[sample];
  const ThreadPixels<float> reticle =
      ReadReticle(launch.set + at.reticle * launch.reticle.pixels(), launch.reticle.width, tile);
  const Window window{launch.scene, launch.scene_shape, at.top, at.left};
  const ThreadPixels<T> scene = ReadScene<T>(window, tile);
  double sum = FoldWarp(SumProducts<false>(Widen(reticle), scene));
  if constexpr (kMayHide<T>) {
    if (__any_sync(kWholeWarp, isnan(sum)) != 0) {
      const SetView set{reinterpret_cast<const std::byte*>(launch.set), nullptr, nullptr,
                        launch.reticle, Encoding::kFloats};
      sum = SumTileHiding<T>(set, at.reticle, window, tile_index);
    }
  }
  if (tile.thread == 0) tile_sums[sample * tiles + tile_index] = sum;
}

// A warp has one tile whose kept sum is stale. Such tiles are few, so one kernel serves all types.
__global__ void __launch_bounds__(kLoneWarps* kAccumulators)
    SumStaleTiles(const StaleLaunch launch) {
  LetNextKernelStart();
  if (WarpIndex() >= launch.tile_count) return;
  const StaleTile stale = launch.tiles[WarpIndex()];
  const KeptSample sample = launch.samples[stale.sample];
  const Tile tile(sample.set.reticle, TilesAcross(sample.set.reticle), stale.tile);
  const ThreadPixels<double> reticle = Widen(ReadReticle(sample.set, sample.reticle, tile));
  const double sum = FoldWarp(WithPixelType(sample.type, [&]<typename T>(T /*pixel*/) {
    return SumProducts<kMayHide<T>>(reticle, ReadScene<T>(sample.window, tile));
  }));
  if (tile.thread == 0) sample.window.sums[stale.tile] = sum;
}

}  // namespace

cudaError_t LoadScanKernels() {
  return ForEachPixelType([]<typename T>(T /*pixel*/) {
    return Preload(SumStaleTiles, SumBundleTiles<T, true>, SumBundleTiles<T, false>,
                   SumLoneTiles<T>);
  });
}

cudaError_t LaunchBundleScan(const ScanLaunch& launch, cudaStream_t stream) {
  return WithPixelType(launch.type, [&]<typename T>(T /*pixel*/) {
    return LaunchWarps(launch.plain ? SumBundleTiles<T, true> : SumBundleTiles<T, false>,
                       launch.jobs, kBundleWarps, stream, launch);
  });
}

cudaError_t LaunchStaleScan(const StaleLaunch& launch, cudaStream_t stream) {
  return LaunchWarps(SumStaleTiles, launch.tile_count, kLoneWarps, stream, launch);
}

cudaError_t LaunchLoneScan(const LoneLaunch& launch, double* tile_sums, cudaStream_t stream) {
  const int64_t jobs = int64_t{TileCount(launch.reticle)} * launch.samples;
  return WithPixelType(launch.type, [&]<typename T>(T /*pixel*/) {
    return LaunchWarps(SumLoneTiles<T>, jobs, kLoneWarps, stream, launch, tile_sums);
  });
}

}  // namespace reticle::gpu
