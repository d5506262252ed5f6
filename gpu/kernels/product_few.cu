// The kernel for a product with few reticles, which reads each frame once, where it lies.
//
// A block keeps one tile of eight reticles in shared memory, as float64. Each of its warps passes
// groups of frames under them, a row at a time, and each thread has one accumulator for every pair
// of a frame and a reticle. The frames' type matters only as a row is loaded.

#include <algorithm>

#include "gpu/kernels/product.cuh"

namespace reticle::gpu {
namespace {

// These constants are tuning, and change no result.
constexpr int kWarpFrames = 8;
constexpr int kFewWarps = 4;
constexpr int kFewBlocks = 2;  // For each multiprocessor.

constexpr int kPairs = kWarpFrames * kFewSamples;
using SharedReticles = double2[kThreadPixels][kFewSamples / 2][kAccumulators];

// A thread's pixels of one row of a tile, in each frame of a group.
struct RowPixels {
  double at[kRunsPerRow][kWarpFrames];
};

// Fills the block's reticles, and returns whether any of their pixels is not 0.
__device__ bool ShareReticles(const ProductLaunch& launch, Tile tile, SharedReticles& shared) {
  bool is_open = false;
#pragma unroll 1
  for (int i = threadIdx.y; i < kFewSamples; i += kFewWarps) {
    const int sample =
        min(static_cast<int>(blockIdx.z) * kFewSamples + i, launch.reticle_count - 1);
    const ThreadPixels<float> own = ReadReticle(launch.set, launch.reticles[sample], tile);
#pragma unroll
    for (int pixel = 0; pixel < kThreadPixels; ++pixel) {
      (&shared[pixel][i / 2][tile.thread].x)[i % 2] = own.pixels[pixel];
      is_open |= own.pixels[pixel] != 0;
    }
  }
  return __syncthreads_or(is_open) != 0;
}

// A bit for each of a thread's pixels of a tile, which is set if the pixel is in the scene.
__device__ uint32_t VisiblePixels(Tile tile, Shape scene, Shift corner) {
  uint32_t runs = 0;
#pragma unroll
  for (int run = 0; run < kRunsPerRow; ++run) {
    const int column = run * kAccumulators + tile.thread;
    const int at = corner.right + tile.left + column;
    runs |= column < tile.columns && at >= 0 && at < scene.width ? 1U << run : 0;
  }
  // The bits of the rows that come before this one.
  const auto before = [](int row) {
    return static_cast<uint32_t>((uint64_t{1} << kRunsPerRow * max(0, min(row, kTileRows))) - 1);
  };
  const int top = corner.down + tile.top;
  return runs * 0x11111111 & before(min(tile.rows, scene.height - top)) & ~before(-top);
}

// Loads the pixels `at` that far into each frame. Those for which `is_visible(frame, run)` is false
// are 0. Returns whether any is not finite.
template <typename T, typename IsVisible>
__device__ bool LoadRow(const std::byte* const (&frames)[kWarpFrames], int64_t at,
                        const IsVisible& is_visible, RowPixels& row) {
  using Value = decltype(LoadPixel(static_cast<const T*>(nullptr)));
  Value values[kRunsPerRow][kWarpFrames];
#pragma unroll
  for (int i = 0; i < kRunsPerRow * kWarpFrames; ++i) {
    const int run = i / kWarpFrames;
    const T* pixel = reinterpret_cast<const T*>(frames[i % kWarpFrames]) + at + run * kAccumulators;
    values[run][i % kWarpFrames] = is_visible(i % kWarpFrames, run) ? LoadPixel(pixel) : Value{0};
  }
  bool has_nonfinite = false;
#pragma unroll
  for (int i = 0; i < kRunsPerRow * kWarpFrames; ++i) {
    const Value value = values[i / kWarpFrames][i % kWarpFrames];
    if constexpr (kMayHide<T>) has_nonfinite |= !isfinite(value);
    row.at[i / kWarpFrames][i % kWarpFrames] = value;
  }
  return has_nonfinite;
}

template <bool kHides>
__device__ void AddRow(const RowPixels& row, const SharedReticles& shared, int row_number,
                       double (&sums)[kPairs]) {
#pragma unroll
  for (int i = 0; i < kRunsPerRow * kFewSamples / 2; ++i) {
    const int run = i / (kFewSamples / 2);
    const int pair = i % (kFewSamples / 2);
    const double2 reticles = shared[row_number * kRunsPerRow + run][pair][threadIdx.x];
#pragma unroll
    for (int frame = 0; frame < kWarpFrames; ++frame) {
      double* two = &sums[frame * kFewSamples + 2 * pair];
      two[0] = AddProduct<kHides>(reticles.x, row.at[run][frame], two[0]);
      two[1] = AddProduct<kHides>(reticles.y, row.at[run][frame], two[1]);
    }
  }
}

// Folds every pair's accumulators at once. At each step a thread keeps half of its sums, and gives
// the rest to the thread that it would have been added to. So the first kPairs / 32 of its own end
// as those of the pairs from that many times its number.
template <int kDistance = kAccumulators / 2>
__device__ void FoldPairs(double (&sums)[kPairs]) {
  constexpr int kKept = kPairs * kDistance / kAccumulators;
  const bool is_upper = (threadIdx.x & kDistance) != 0;
#pragma unroll
  for (int i = 0; i < kKept; ++i) {
    const double given = is_upper ? sums[i] : sums[i + kKept];
    sums[i] = __dadd_rn(is_upper ? sums[i + kKept] : sums[i],
                        __shfl_xor_sync(kWholeWarp, given, kDistance));
  }
  if constexpr (kDistance > 1) FoldPairs<kDistance / 2>(sums);
}

// The grid has a block for each tile, share of the frames, and eight reticles. Frames with shifts
// each have edges of their own, which takes more registers.
template <bool kHasShifts>
__global__ void __launch_bounds__(kFewWarps* kAccumulators, kFewBlocks)
    SumFewReticles(const __grid_constant__ ProductLaunch launch) {
  extern __shared__ double2 memory[];
  auto& shared = reinterpret_cast<SharedReticles&>(memory);
  const Tile tile(launch.set.reticle, TilesAcross(launch.set.reticle), blockIdx.x);
  const bool is_open = ShareReticles(launch, tile, shared);

  // What lies outside the scene would add only zeros, and so would reticles that are all 0.
  const Shape scene = launch.scene_shape;
  const int top = launch.top + tile.top;
  const int left = launch.left + tile.left;
  const int first_row = kHasShifts ? 0 : max(0, -top);
  const int end_row =
      is_open ? min(min(tile.rows, kTileRows), kHasShifts ? kTileRows : scene.height - top) : 0;
  bool visible[kRunsPerRow];
#pragma unroll
  for (int run = 0; run < kRunsPerRow; ++run) {
    const int column = run * kAccumulators + tile.thread;
    visible[run] = column < tile.columns && left + column >= 0 && left + column < scene.width;
  }
  const auto frame_at = [&](int frame) {
    frame = min(frame, launch.frame_count - 1);
    if constexpr (!kHasShifts) return launch.frames[frame];
    const Shift shift = launch.shifts[frame];
    return launch.frames[frame] +
           (int64_t{shift.down} * scene.width + shift.right) * PixelBytes(launch.type);
  };

  const int step = gridDim.y * kFewWarps * kWarpFrames;
#pragma unroll 1
  for (int first = (blockIdx.y * kFewWarps + threadIdx.y) * kWarpFrames; first < launch.frame_count;
       first += step) {
    const std::byte* frames[kWarpFrames];
    uint32_t visible_on[kWarpFrames] = {};
#pragma unroll
    for (int i = 0; i < kWarpFrames; ++i) {
      frames[i] = frame_at(first + i);
      if constexpr (kHasShifts) {
        visible_on[i] =
            VisiblePixels(tile, scene, launch.CornerOn(min(first + i, launch.frame_count - 1)));
      }
    }
    // Each thread prefetches a part of a row of the warp's next group.
    constexpr int kParts = kAccumulators / kWarpFrames;
    const std::byte* later = frame_at(first + step + tile.thread / kParts);
    const int to_part = tile.thread % kParts * (kTileColumns / kParts) - tile.thread;

    double sums[kPairs] = {};
#pragma unroll 1
    for (int row = first_row; row < end_row; ++row) {
      const int64_t at = int64_t{top + row} * scene.width + left + tile.thread;
      const auto is_visible = [&](int frame, int run) {
        return kHasShifts ? (visible_on[frame] >> row * kRunsPerRow & 1U << run) != 0
                          : visible[run];
      };
      RowPixels pixels;
      const bool hides = WithStoredType(launch.type, [&]<typename T>(T /*pixel*/) {
        PrefetchLine(later + (at + to_part) * int64_t{sizeof(T)});
        const bool has_nonfinite = LoadRow<T>(frames, at, is_visible, pixels);
        return kMayHide<T> && __any_sync(kWholeWarp, has_nonfinite) != 0;
      });
      hides ? AddRow<true>(pixels, shared, row, sums) : AddRow<false>(pixels, shared, row, sums);
    }
    FoldPairs(sums);
#pragma unroll
    for (int i = 0; i < kPairs / kAccumulators; ++i) {
      const int pair = tile.thread * (kPairs / kAccumulators) + i;
      *TileSumOf(launch, blockIdx.x, first + pair / kFewSamples,
                 blockIdx.z * kFewSamples + pair % kFewSamples) = sums[i];
    }
  }
}

}  // namespace

cudaError_t LoadFewReticlesKernel() {
  const auto load = [](void (*kernel)(ProductLaunch)) {
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                sizeof(SharedReticles));
  };
  const cudaError_t error = load(SumFewReticles<false>);
  return error == cudaSuccess ? load(SumFewReticles<true>) : error;
}

cudaError_t LaunchFewReticles(const ProductLaunch& launch, const DeviceTraits& traits,
                              cudaStream_t stream) {
  const int64_t tiles = TileCount(launch.set.reticle);
  const int64_t groups = CeilDiv(launch.reticle_count, kFewSamples);
  // A block pays once for its reticles, so the frames are shared only as far as fills the device.
  const int64_t places = int64_t{traits.multiprocessors} * kFewBlocks;
  const int64_t rounds = tiles * groups * 8 <= places ? 1 : 4;
  const int64_t shares = std::clamp<int64_t>(rounds * places / (tiles * groups), 1,
                                             CeilDiv(launch.frame_count, kFewWarps * kWarpFrames));
  const LaunchShape shape{dim3(tiles, shares, groups), dim3(kAccumulators, kFewWarps),
                          sizeof(SharedReticles)};
  auto* const kernel = launch.shifts != nullptr ? SumFewReticles<true> : SumFewReticles<false>;
  const cudaError_t error = LaunchKernel(kernel, shape, stream, launch);
  return error == cudaSuccess ? LaunchProductFold(launch, stream) : error;
}

}  // namespace reticle::gpu
