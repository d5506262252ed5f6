// How a warp finds its job in a ScanLaunch, for the kernels of scan.cu and square.cu.
#ifndef RETICLE_GPU_KERNELS_BUNDLE_CUH_
#define RETICLE_GPU_KERNELS_BUNDLE_CUH_

#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {

inline constexpr int kBundleWarps = 2;  // The warps in a block, which changes no result.

__device__ inline BundleGroup FindGroup(const ScanLaunch& launch, uint32_t job) {
  if (launch.group_count == 1) return launch.first_group;
  uint32_t low = 0;
  for (uint32_t high = launch.group_count; high - low > 1;) {
    const uint32_t middle = (low + high) / 2;
    (launch.groups[middle].first_job <= job ? low : high) = middle;
  }
  return launch.groups[low];
}

// A warp's job is one tile of a reticle, under a bundle of windows. WarpIndex() must be less than
// the launch's `jobs`.
struct BundleJob {
  const BundleGroup group;
  const uint32_t tile_index;
  const Bundle bundle;
  const Tile tile;
  const Window* const windows;

  __device__ explicit BundleJob(const ScanLaunch& launch)
      : group(FindGroup(launch, WarpIndex())),
        tile_index((WarpIndex() - group.first_job) / group.bundles),
        bundle(
            launch.bundles[group.first_bundle + (WarpIndex() - group.first_job) % group.bundles]),
        tile(group.set.reticle, group.tiles_across, tile_index),
        windows(launch.windows + bundle.first_window) {}

  // If the tile is all 0, does the whole job and returns true.
  __device__ bool SumIfZero() const {
    if (!IsZeroTile(group.set, bundle.reticle, tile_index)) return false;
    for (uint32_t i = tile.thread; i < bundle.windows; i += kAccumulators) {
      windows[i].sums[tile_index] = 0;
    }
    return true;
  }

  template <bool kPlain>
  __device__ ThreadPixels<float> ReadOwnReticle() const {
    const SetView& set = group.set;
    const auto* floats = reinterpret_cast<const float*>(set.pixels);
    return kPlain ? ReadReticle(floats + bundle.reticle * set.reticle.pixels(), set.reticle.width,
                                tile)
                  : ReadReticle(set, bundle.reticle, tile);
  }
};

// Does this warp's job again, less the hidden pixels. It is not inlined, for SumTileHiding's
// reason. CUDA 12.0 crashes if the argument is a reference.
template <typename T>
__device__ __noinline__ void SumBundleHiding(ScanLaunch launch) {
  const BundleJob job(launch);
  const ThreadPixels<double> reticle = Widen(job.ReadOwnReticle<false>());
  __syncwarp();  // Another thread may have written the sum that is replaced.
#pragma unroll 1
  for (const Window* next = job.windows; next < job.windows + job.bundle.windows; ++next) {
    const Window window = *next;
    const double sum = FoldWarp(SumProducts<true>(reticle, ReadScene<T>(window, job.tile)));
    if (job.tile.thread == 0) window.sums[job.tile_index] = sum;
  }
}

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_BUNDLE_CUH_
