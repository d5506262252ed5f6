// What one warp does with one tile, in the order of core/numerics/summation.h: each of its threads
// keeps one accumulator.
#ifndef RETICLE_GPU_KERNELS_TILE_CUH_
#define RETICLE_GPU_KERNELS_TILE_CUH_

#include <cuda_runtime.h>

#include <type_traits>

#include "core/numerics/summation.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/pixels.cuh"
#include "gpu/kernels/tables.h"

namespace reticle::gpu {

inline constexpr int kRunsPerRow = kTileColumns / kAccumulators;
inline constexpr int kThreadPixels = kTileRows * kRunsPerRow;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFF;

// One thread's pixels of a tile, in reading order: every 32nd column of each row.
template <typename T>
struct ThreadPixels {
  T pixels[kThreadPixels];
};

// A tile of a reticle, as one thread sees it.
struct Tile {
  int top, left;
  int rows, columns;  // From its corner to the reticle's far edges.
  int thread;

  __device__ Tile(Shape reticle, uint32_t across, uint32_t index)
      : top(static_cast<int>(index / across) * kTileRows),
        left(static_cast<int>(index % across) * kTileColumns),
        rows(reticle.height - top),
        columns(reticle.width - left),
        thread(static_cast<int>(threadIdx.x)) {}
};

// The rows and columns of a tile that are to be read. Each range may reach past the tile.
struct Bounds {
  int top, bottom, left, right;
};

// Reads one thread's pixels from `first`. Those outside `bounds` are not touched, and are 0.
template <typename T, typename Load>
__device__ auto Read(const T* first, int pitch, Bounds bounds, int thread, Load load) {
  using Value = decltype(load(first));
  ThreadPixels<Value> own;
  if (bounds.top <= 0 && bounds.bottom >= kTileRows && bounds.left <= 0 &&
      bounds.right >= kTileColumns) {
#pragma unroll
    for (int i = 0; i < kThreadPixels; ++i) {
      own.pixels[i] = load(first + i / kRunsPerRow * pitch + i % kRunsPerRow * kAccumulators);
    }
    return own;
  }
#pragma unroll
  for (int i = 0; i < kThreadPixels; ++i) {
    const int row = i / kRunsPerRow;
    const int run = i % kRunsPerRow * kAccumulators;
    const bool read = row >= bounds.top && row < bounds.bottom && run + thread >= bounds.left &&
                      run + thread < bounds.right;
    own.pixels[i] = read ? load(first + row * pitch + run) : Value{0};
  }
  return own;
}

// A reticle is read once, so it is marked to leave the cache first, which keeps the scenes there.
__device__ inline ThreadPixels<float> ReadReticle(const float* reticle, int width, Tile tile) {
  return Read(reticle + int64_t{tile.top} * width + tile.left + tile.thread, width,
              Bounds{0, tile.rows, 0, tile.columns}, tile.thread,
              [](const float* pixel) { return __ldcs(pixel); });
}

__device__ inline const std::byte* RowOf(const SetView& set, int32_t reticle, int row) {
  return set.pixels +
         (int64_t{reticle} * set.reticle.height + row) * RowBytes(set.encoding, set.reticle.width);
}

__device__ inline bool IsZeroTile(const SetView& set, int32_t reticle, uint32_t tile) {
  return set.zero_tiles != nullptr &&
         __ldg(set.zero_tiles + int64_t{reticle} * TileCount(set.reticle) + tile) != 0;
}

// Reads a tile of a set in any encoding. The whole warp must call this. Pixels past the reticle's
// edges are finite, and ReadScene gives 0 there.
__device__ inline ThreadPixels<float> ReadReticle(const SetView& set, int32_t reticle, Tile tile) {
  const int width = set.reticle.width;
  if (set.encoding == Encoding::kFloats) {
    return ReadReticle(reinterpret_cast<const float*>(RowOf(set, reticle, 0)), width, tile);
  }
  ThreadPixels<float> own;
  if (set.encoding == Encoding::kBytes) {
    const auto* corner =
        reinterpret_cast<const uint8_t*>(RowOf(set, reticle, tile.top)) + tile.left;
    const ThreadPixels<uint8_t> codes =
        Read(corner + tile.thread, width, Bounds{0, tile.rows, 0, tile.columns}, tile.thread,
             [](const uint8_t* code) { return __ldcs(code); });
#pragma unroll
    for (int i = 0; i < kThreadPixels; ++i) own.pixels[i] = __ldg(set.values + codes.pixels[i]);
    return own;
  }
  // A tile is 32 words. Each thread reads one, and then takes its own bit from each.
  const int row = tile.thread / kRunsPerRow;
  const int run = tile.thread % kRunsPerRow;
  const auto* words = reinterpret_cast<const uint32_t*>(RowOf(set, reticle, tile.top + row));
  const bool inside = row < tile.rows && run * kAccumulators < tile.columns;
  const uint32_t word = inside ? __ldcs(words + tile.left / kAccumulators + run) : 0;
  const float clear = __ldg(set.values);
  const float marked = __ldg(set.values + 1);
#pragma unroll
  for (int i = 0; i < kThreadPixels; ++i) {
    own.pixels[i] = (__shfl_sync(kWholeWarp, word, i) >> tile.thread & 1) != 0 ? marked : clear;
  }
  return own;
}

template <typename T>
__device__ auto ReadScene(const Window& window, Tile tile) {
  const int top = window.top + tile.top;
  const int left = window.left + tile.left;
  const Shape scene = window.scene_shape;
  const Bounds bounds{-top, min(tile.rows, scene.height - top), -left,
                      min(tile.columns, scene.width - left)};
  return Read(
      reinterpret_cast<const T*>(window.scene) + int64_t{top} * scene.width + left + tile.thread,
      scene.width, bounds, tile.thread, [](const T* pixel) { return LoadPixel(pixel); });
}

// Converts finite floats exactly, denormals too. It spares the conversion unit, which has a quarter
// of the multiplier's rate and is busy with the scene. A float's bits, moved into a double's
// fields, are its value times 2^-896.
__device__ inline double Widen(float pixel) {
  const int bits = __float_as_int(pixel);
  const auto high = static_cast<int>(bits >> 3 & 0x8FFFFFFF);
  return __dmul_rn(__hiloint2double(high, bits << 29), 0x1p896);
}

__device__ inline ThreadPixels<double> Widen(const ThreadPixels<float>& narrow) {
  ThreadPixels<double> wide;
#pragma unroll
  for (int i = 0; i < kThreadPixels; ++i) wide.pixels[i] = Widen(narrow.pixels[i]);
  return wide;
}

// Returns sum + reticle * pixel, rounded once. With kHides, the pixel does not count under a 0.
// That matters only if it is not finite, and takes a fifth longer, so busy kernels first go
// without.
template <bool kHides>
__device__ double AddProduct(double reticle, double pixel, double sum) {
  // A widened float is 0 only if its high word is, and testing that spares the float64 units.
  const bool counts = !kHides || (__double2hiint(reticle) & 0x7FFFFFFF) != 0;
  return counts ? __fma_rn(reticle, pixel, sum) : sum;
}

// Each thread gets its own sum.
template <bool kHides, typename T>
__device__ double SumProducts(const ThreadPixels<double>& reticle, const ThreadPixels<T>& scene) {
  double sum = 0;
#pragma unroll
  for (int i = 0; i < kThreadPixels; ++i) {
    sum = AddProduct<kHides>(reticle.pixels[i], scene.pixels[i], sum);
  }
  return sum;
}

// Thread 0 gets the sum of all the threads.
__device__ inline double FoldWarp(double value) {
#pragma unroll
  for (int distance = kAccumulators / 2; distance > 0; distance /= 2) {
    value = __dadd_rn(value, __shfl_down_sync(kWholeWarp, value, distance));
  }
  return value;
}

// Thread 0 gets the sum of a tile, less its hidden pixels. It is not inlined, so that it takes no
// registers from a caller that seldom needs it.
template <typename T>
__device__ __noinline__ double SumTileHiding(SetView set, int32_t reticle, Window window,
                                             uint32_t index) {
  const Tile tile(set.reticle, TilesAcross(set.reticle), index);
  const ThreadPixels<float> narrow = ReadReticle(set, reticle, tile);
  const auto scene = ReadScene<T>(window, tile);
  return FoldWarp(SumProducts<true>(Widen(narrow), scene));
}

// Brings the line into the L2 cache. The address need not be valid.
__device__ inline void PrefetchLine(const std::byte* line) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

// Lets the stream's next kernel be set up while this one runs, if that kernel `starts_early`.
__device__ inline void LetNextKernelStart() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

// A kernel that may start early calls this before it reads the results of the kernel before it.
__device__ inline void WaitForEarlierKernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// Queues `jobs` warps, `warps` to a block.
template <typename... Arguments>
cudaError_t LaunchWarps(void (*kernel)(Arguments...), int64_t jobs, int warps, cudaStream_t stream,
                        std::type_identity_t<const Arguments&>... arguments) {
  return LaunchKernel(kernel, {dim3(CeilDiv(jobs, warps)), dim3(kAccumulators, warps)}, stream,
                      arguments...);
}

__device__ inline uint32_t WarpIndex() { return blockIdx.x * blockDim.y + threadIdx.y; }

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_TILE_CUH_
