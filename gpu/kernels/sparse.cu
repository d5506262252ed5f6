// The kernels for sparse sets. A thread sums one tile of one sample on one frame. Neighbouring
// threads have the same tile on other frames, so they branch together. A second kernel adds up each
// sample's tiles.
#include "core/numerics/pixels.h"
#include "core/numerics/sparse.h"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/pixels.cuh"

namespace reticle::gpu {
namespace {

// These constants are tuning, and change no result.
constexpr int kSharingThreads = 256;
constexpr int kDirectThreads = 64;
constexpr int kSharedBytes = 32 << 10;
constexpr int kSumThreads = 128;

// How many frames a block has. With shared memory, as many as it holds a window of.
constexpr int SharedFrames(int pixel_bytes) { return kSharedBytes / (kTilePixels * pixel_bytes); }
constexpr int kDirectFrames = 32;

// One frame under a window, which may reach outside it.
template <typename T>
struct FrameUnder {
  __device__ FrameUnder(const SparseLaunch& launch, TileWindow window, int frame)
      : pixels(reinterpret_cast<const BitsFor<T>*>(launch.frames[launch.first_frame + frame])),
        shape(launch.scene_shape),
        top(window.top),
        left(window.left) {
    if (launch.shifts == nullptr) return;
    top += launch.shifts[launch.first_frame + frame].down;
    left += launch.shifts[launch.first_frame + frame].right;
  }

  __device__ BitsFor<T> operator[](int pixel) const {
    const unsigned row = top + pixel / kTileColumns;
    const unsigned column = left + pixel % kTileColumns;
    const bool is_inside =
        row < static_cast<unsigned>(shape.height) && column < static_cast<unsigned>(shape.width);
    return is_inside ? __ldg(pixels + int64_t{row} * shape.width + column) : 0;
  }

  const BitsFor<T>* pixels;
  Shape shape;
  int top, left;
};

// A tile's sum. The stack moves as a whole at each push and pop, which keeps it in registers.
template <typename T, typename Under>
__device__ double SumEntries(const SparseEntry* entries, int count, const Under& under) {
  double stack[kEntryStackDepth - 1] = {};
  double sum = 0;
  // Several entries are loaded before any is waited for.
  constexpr int kAtOnce = 4;
  for (int first = 0;; first += kAtOnce) {
    SparseEntry loaded[kAtOnce];
    double pixels[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      loaded[i] = std::bit_cast<SparseEntry>(
          __ldg(reinterpret_cast<const uint64_t*>(entries + min(first + i, count - 1))));
      pixels[i] = ValueOfBits<T>(under[loaded[i].pixel], false);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      sum = __fma_rn(loaded[i].value, pixels[i], sum);
#pragma unroll 1
      for (int left = loaded[i].end; left > 1; --left) {
        sum = __dadd_rn(stack[0], sum);
#pragma unroll
        for (int k = 1; k < kEntryStackDepth - 1; ++k) stack[k - 1] = stack[k];
      }
      if (first + i + 1 == count) return sum;
      if (loaded[i].end == 0) continue;
#pragma unroll
      for (int k = kEntryStackDepth - 2; k > 0; --k) stack[k] = stack[k - 1];
      stack[0] = sum;
      sum = 0;
    }
  }
}

// Sums some of a window's tiles on one frame, whose pixels' bits are `under` it.
template <typename T, typename Under>
__device__ void SumUses(const SparseLaunch& launch, TileWindow window, int frame, int first,
                        int step, const Under& under) {
  for (uint32_t i = first; i < window.uses; i += step) {
    const TileUse use = launch.uses[window.first_use + i];
    const SparseTile tile = launch.tiles[use.tile];
    launch.tile_sums[int64_t{use.sum} * launch.frame_count + frame] =
        SumEntries<T>(launch.entries + tile.first_entry, tile.entries, under);
  }
}

// In both of these, the grid has a block for each window and group of frames.
template <typename T>
__global__ void __launch_bounds__(kDirectThreads)
    SumDirectly(const __grid_constant__ SparseLaunch launch) {
  const TileWindow window = launch.windows[blockIdx.x];
  const int frames = min(kDirectFrames, launch.frame_count);
  const int thread = static_cast<int>(threadIdx.x);
  const int frame = static_cast<int>(blockIdx.y) * frames + thread % frames;
  const int step = kDirectThreads / frames;
  if (frame >= launch.frame_count || thread / frames >= step) return;
  SumUses<T>(launch, window, frame, thread / frames, step, FrameUnder<T>(launch, window, frame));
}

template <typename T>
__global__ void __launch_bounds__(kSharingThreads)
    SumFromShared(const __grid_constant__ SparseLaunch launch) {
  constexpr int kFrames = SharedFrames(sizeof(T));
  // With the padding, each frame's copy of a pixel is in a bank of its own.
  __shared__ BitsFor<T> copies[kFrames][kTilePixels + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];
  const TileWindow window = launch.windows[blockIdx.x];
  const int first_frame = static_cast<int>(blockIdx.y) * kFrames;
  const int thread = static_cast<int>(threadIdx.x);
#pragma unroll 4
  for (int i = 0; i < kFrames; ++i) {
    const FrameUnder<T> under(launch, window, min(first_frame + i, launch.frame_count - 1));
#pragma unroll
    for (int pixel = 0; pixel < kTilePixels; pixel += kSharingThreads)
      copies[i][pixel + thread] = under[pixel + thread];
  }
  __syncthreads();
  if (const int frame = first_frame + thread % kFrames; frame < launch.frame_count) {
    SumUses<T>(launch, window, frame, thread / kFrames, kSharingThreads / kFrames,
               copies[thread % kFrames]);
  }
}

__global__ void __launch_bounds__(kSumThreads)
    AddUpTiles(const __grid_constant__ SparseLaunch launch) {
  const uint32_t thread = blockIdx.x * kSumThreads + threadIdx.x;
  const uint32_t sample = thread / launch.frame_count;
  const uint32_t frame = thread % launch.frame_count;
  if (sample >= launch.sample_count) return;
  const auto [first, count] = launch.samples[sample];
  double stack[kTileStackDepth];
  stack[0] = 0;
  int depth = 0;
  // Several loads are under way before any is waited for.
  constexpr int kAtOnce = 8;
  for (uint32_t next = 0; next < count; next += kAtOnce) {
    double sums[kAtOnce];
    int additions[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const uint32_t tile = min(next + i, count - 1);
      sums[i] = launch.tile_sums[int64_t{first.sum + tile} * launch.frame_count + frame];
      additions[i] = launch.tiles[first.tile + tile].additions;
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (next + i >= count) break;
      for (int left = additions[i]; left > 0; --left) sums[i] = __dadd_rn(stack[--depth], sums[i]);
      stack[depth++] = sums[i];
    }
  }
  // Adding +0 mends a -0 from products that underflowed.
  launch.radiances[frame * launch.pitch + sample] = WithCanonicalNan(__dadd_rn(stack[0], 0));
}

auto SummerFor(PixelType type, bool shares) {
  return WithStoredType(type, [shares]<typename T>(T /*pixel*/) -> void (*)(SparseLaunch) {
    return shares ? SumFromShared<T> : SumDirectly<T>;
  });
}

}  // namespace

cudaError_t LoadSparseKernels() {
  cudaError_t error = Preload(AddUpTiles);
  for (const PixelType type : kAllPixelTypes) {
    if (error == cudaSuccess && !IsBigEndian(type))
      error = Preload(SummerFor(type, false), SummerFor(type, true));
  }
  return error;
}

cudaError_t LaunchSparse(const SparseLaunch& launch, cudaStream_t stream) {
  if (launch.window_count > 0) {
    const bool shares = launch.shares_windows;
    const int frames = shares ? SharedFrames(PixelBytes(launch.type)) : kDirectFrames;
    const LaunchShape shape{dim3(launch.window_count, CeilDiv(launch.frame_count, frames)),
                            dim3(shares ? kSharingThreads : kDirectThreads)};
    const cudaError_t error = LaunchKernel(SummerFor(launch.type, shares), shape, stream, launch);
    if (error != cudaSuccess) return error;
  }
  const dim3 grid(CeilDiv(int64_t{launch.sample_count} * launch.frame_count, kSumThreads));
  return LaunchKernel(AddUpTiles, {grid, dim3(kSumThreads)}, stream, launch);
}

}  // namespace reticle::gpu
