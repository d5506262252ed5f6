// Sums squares: the four samples at the whole offsets around an offset between pixels. They lie
// over almost the same pixels, one row and one column more than a tile. A warp reads those once,
// and the tile of the reticle once for its whole bundle.

#include "gpu/kernels/bundle.cuh"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

// This many blocks must fit a multiprocessor. The number is tuning, and changes no result.
template <typename T>
constexpr int kSquareBlocks = sizeof(T) == sizeof(double) ? 4 : 6;

constexpr int kSquareWindows = 4;

// One thread's pixels under a square, from the row above its first window.
template <typename T>
struct SquarePixels {
  using Shuffled = decltype(+T{});  // A shuffle takes no type narrower than int.

  Shuffled rows[kTileRows + 1][kRunsPerRow];
  Shuffled last_column;  // Thread r has the pixel after the end of row r.
};

// Whether the tile is whole, and all four windows of it lie on the scene.
__device__ bool IsInside(const Window& first, Tile tile) {
  return tile.rows >= kTileRows && tile.columns >= kTileColumns &&
         Contains(first.scene_shape, {first.top + tile.top - 1, first.left + tile.left,
                                      kTileRows + 1, kTileColumns + 1});
}

template <typename T>
__device__ SquarePixels<T> ReadSquare(const Window& first, Tile tile) {
  const int width = first.scene_shape.width;
  const T* const corner = reinterpret_cast<const T*>(first.scene) +
                          int64_t{first.top + tile.top - 1} * width + first.left + tile.left;
  SquarePixels<T> own;
#pragma unroll
  for (int i = 0; i < (kTileRows + 1) * kRunsPerRow; ++i) {
    const int row = i / kRunsPerRow;
    const int run = i % kRunsPerRow;
    own.rows[row][run] = __ldg(corner + tile.thread + row * width + run * kAccumulators);
  }
  own.last_column = __ldg(corner + min(tile.thread, kTileRows) * width + kTileColumns);
  return own;
}

// The whole warp must call this. Each thread gets its own sum for each window.
template <typename T>
__device__ void SumSquare(const ThreadPixels<double>& reticle, const SquarePixels<T>& scene,
                          int thread, double (&sums)[kSquareWindows]) {
#pragma unroll
  for (int row = 0; row <= kTileRows; ++row) {
#pragma unroll
    for (int run = 0; run < kRunsPerRow; ++run) {
      // Each thread takes the next one's pixel, and the last takes the first of the next run.
      const auto own = scene.rows[row][run];
      const auto after = run + 1 < kRunsPerRow ? scene.rows[row][(run + 1) % kRunsPerRow]
                                               : __shfl_sync(kWholeWarp, scene.last_column, row);
      const double pixels[] = {
          static_cast<double>(own),
          static_cast<double>(__shfl_sync(kWholeWarp, thread == 0 ? after : own, thread + 1))};
#pragma unroll
      for (int i = 0; i < kSquareWindows; ++i) {
        const int over = row - 1 + i / 2;  // The row of the reticle.
        if (over < 0 || over >= kTileRows) continue;
        sums[i] = __fma_rn(reticle.pixels[over * kRunsPerRow + run], pixels[i % 2], sums[i]);
      }
    }
  }
}

// Gives FoldWarp of each sum, in a third of the shuffles: the threads that a step would leave idle
// take over half of the sums. Thread 8 i gets sum i.
__device__ double FoldSquare(const double (&sums)[kSquareWindows], int thread) {
  const auto step = [&](double low, double high, int distance) {
    const bool upper = (thread & distance) != 0;
    return __dadd_rn(upper ? high : low, __shfl_xor_sync(kWholeWarp, upper ? low : high, distance));
  };
  double sum = step(step(sums[0], sums[2], 16), step(sums[1], sums[3], 16), 8);
#pragma unroll
  for (int distance = 4; distance > 0; distance /= 2) {
    sum = __dadd_rn(sum, __shfl_down_sync(kWholeWarp, sum, distance));
  }
  return sum;
}

template <typename T, bool kPlain>
__global__ void __launch_bounds__(kBundleWarps* kAccumulators, kSquareBlocks<T>)
    SumSquareTiles(const ScanLaunch launch) {
  LetNextKernelStart();
  if (WarpIndex() >= launch.jobs) return;
  const BundleJob job(launch);
  if (!kPlain && job.SumIfZero()) return;
  const Tile tile = job.tile;

  // Each load is issued before the one before it is waited for, so that their latencies overlap.
  const ThreadPixels<float> narrow = job.ReadOwnReticle<kPlain>();
  bool inside = IsInside(job.windows[0], tile);
  SquarePixels<T> scene = inside ? ReadSquare<T>(job.windows[0], tile) : SquarePixels<T>{};
  const ThreadPixels<double> reticle = Widen(narrow);
  bool had_nan = false;
  for (uint32_t first = 0; first < job.bundle.windows; first += kSquareWindows) {
    const Window* const windows = job.windows + first;
    const bool was_inside = inside;
    const bool more = first + kSquareWindows < job.bundle.windows;
    const Window next = windows[more ? kSquareWindows : 0];
    double* const destination = windows[tile.thread / 8].sums + job.tile_index;
    inside = more && IsInside(next, tile);
    double sums[kSquareWindows] = {};
    if (was_inside) {
      SumSquare(reticle, scene, tile.thread, sums);
    } else {
#pragma unroll 1
      for (int i = 0; i < kSquareWindows; ++i) {
        const double sum = FoldWarp(SumProducts<false>(reticle, ReadScene<T>(windows[i], tile)));
        had_nan |= isnan(sum);
        if (tile.thread == 0) windows[i].sums[job.tile_index] = sum;
      }
    }
    scene = inside ? ReadSquare<T>(next, tile) : SquarePixels<T>{};
    if (!was_inside) continue;
    const double sum = FoldSquare(sums, tile.thread);
    if (tile.thread % 8 == 0) *destination = sum;
    had_nan |= isnan(sum);
  }
  if constexpr (kMayHide<T>) {
    if (__any_sync(kWholeWarp, had_nan) != 0) SumBundleHiding<T>(launch);
  }
}

}  // namespace

cudaError_t LoadSquareKernels() {
  return ForEachPixelType([]<typename T>(T /*pixel*/) {
    return Preload(SumSquareTiles<T, true>, SumSquareTiles<T, false>);
  });
}

cudaError_t LaunchSquareScan(const ScanLaunch& launch, cudaStream_t stream) {
  return WithPixelType(launch.type, [&]<typename T>(T /*pixel*/) {
    return LaunchWarps(launch.plain ? SumSquareTiles<T, true> : SumSquareTiles<T, false>,
                       launch.jobs, kBundleWarps, stream, launch);
  });
}

}  // namespace reticle::gpu
