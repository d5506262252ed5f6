// Sums samples at exact angles, where the template is shrunk little or not at all. A block copies
// the part of the template under one macro tile to shared memory, where scattered reads are cheap
// and need no clamping, and each warp sums one of its tiles.

#include <cuda_pipeline.h>

#include <algorithm>

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

// These constants are tuning, and change no result.
constexpr int kMacroTileBlocks = 3;
constexpr int kMostSharedBytes = 112 << 10;

// A box of the template in shared memory. The odd pitch spreads a column over the banks.
class SharedTaps {
 public:
  __device__ SharedTaps(float* memory, Rect box)
      : memory_(memory), pitch_(box.width | 1), origin_(-box.top * pitch_ - box.left) {}

  __device__ int pitch() const { return pitch_; }

  __device__ float& Tap(int32_t row, int32_t column) const {
    return memory_[origin_ + row * pitch_ + column];
  }

  // Returns a tap's address in the shared address space.
  __device__ uint32_t Address(int32_t row, int32_t column) const {
    return __cvta_generic_to_shared(&Tap(row, column));
  }

 private:
  float* memory_;
  int pitch_;
  int origin_;
};

// Makes the compiler keep an address in registers. It would otherwise work it out anew, at ten
// instructions a time, for each predicated access.
template <typename T>
__device__ T* KeptInRegister(T* address) {
  asm volatile("" : "+l"(address));
  return address;
}

__device__ uint32_t KeptInRegister(uint32_t address) {
  asm volatile("" : "+r"(address));
  return address;
}

// As __pipeline_memcpy_async, but to a SharedTaps::Address.
__device__ void StartCopy(uint32_t to, const float* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from) : "memory");
#else
  *static_cast<float*>(__cvta_shared_to_generic(to)) = *from;
#endif
}

// Copies the part of `box` that is on the template.
__device__ void CopyInside(const Resampler& resampler, Rect box, SharedTaps taps) {
  const Shape source = resampler.source();
  const int top = max(box.top, 0) + static_cast<int>(threadIdx.y);
  const int left = max(box.left, 0) + static_cast<int>(threadIdx.x);
  const int bottom = min(box.top + box.height, source.height);
  const int columns = min(box.left + box.width, source.width) - left;
  const float* from = &resampler.Tap(top, left);
  uint32_t to = taps.Address(top, left);
#pragma unroll 2
  for (int row = top; row < bottom; row += kTilesPerMacroTile) {
    from = KeptInRegister(from);
    to = KeptInRegister(to);
#pragma unroll
    for (int run = 0; run < kMostFootprintColumns; run += kAccumulators) {
      if (run < columns) StartCopy(to + run * sizeof(float), from + run);
    }
    from += kTilesPerMacroTile * source.width;
    to += kTilesPerMacroTile * taps.pitch() * sizeof(float);
  }
}

// Copies the part of `box` that is one or two pixels past the template's border. Each of four warps
// takes one such row and one such column.
__device__ void CopyBorder(const Resampler& resampler, Rect box, SharedTaps taps) {
  static_assert(kTilesPerMacroTile >= 4);
  const auto ring = static_cast<int>(threadIdx.y);
  if (ring >= 4) return;
  const Shape source = resampler.source();
  const int row = ring < 2 ? ring - 2 : source.height + ring - 2;
  const int column = ring < 2 ? ring - 2 : source.width + ring - 2;
  const int bottom = box.top + box.height;
  const int right = box.left + box.width;
  if (row >= box.top && row < bottom) {
    for (int x = box.left + static_cast<int>(threadIdx.x); x < right; x += kAccumulators) {
      StartCopy(taps.Address(row, x), &resampler.Tap(row, x));
    }
  }
  if (column >= box.left && column < right) {
    for (int y = max(box.top, 0) + static_cast<int>(threadIdx.x); y < min(bottom, source.height);
         y += kAccumulators) {
      StartCopy(taps.Address(y, column), &resampler.Tap(y, column));
    }
  }
}

// Each thread gets its own sum of the tile at `top` and `left`. Rows outside the scene would add
// only zeros, so they are left out.
template <Interpolation kMethod, typename T>
__device__ double SumTile(const Resampler& resampler, SharedTaps taps, const Window& window,
                          int top, int left) {
  const Shape scene = window.scene_shape;
  const Shape reticle = resampler.reticle();
  const int first_row = max(top, -window.top);
  const int end_row = min(min(top + kTileRows, reticle.height), scene.height - window.top);
  const int end_column = min(reticle.width, scene.width - window.left);
  const int column = left + static_cast<int>(threadIdx.x);
  const T* light = reinterpret_cast<const T*>(window.scene) +
                   int64_t{window.top + first_row} * scene.width + (window.left + column);
  double own = 0;
#pragma unroll 2
  for (int row = first_row; row < end_row; ++row, light += scene.width) {
    light = KeptInRegister(light);
    T scene_pixels[kRunsPerRow];
#pragma unroll
    for (int i = 0; i < kRunsPerRow; ++i) {
      const int run = i * kAccumulators;
      scene_pixels[i] =
          column + run >= -window.left && column + run < end_column ? __ldg(light + run) : T{0};
    }
    float pixels[kRunsPerRow];
    resampler.Pixels<kMethod, kRunsPerRow, kAccumulators>(taps, row, column, pixels);
#pragma unroll
    for (int i = 0; i < kRunsPerRow; ++i) {
      own = AddProduct<kMayHide<T>>(Widen(pixels[i]), scene_pixels[i], own);
    }
  }
  return own;
}

template <Interpolation kMethod, typename T>
__global__ void __launch_bounds__(kTilesPerMacroTile* kAccumulators, kMacroTileBlocks)
    SumMacroTiles(const AngleLaunch launch) {
  extern __shared__ float memory[];
  LetNextKernelStart();
  const Resampler resampler = launch.samples[blockIdx.z].resampler;
  const Window window = launch.samples[blockIdx.z].windows[0];
  const int macro_top = static_cast<int>(blockIdx.y) * kMacroTileRows;
  const int left = static_cast<int>(blockIdx.x) * kTileColumns;
  const Rect box = resampler.Footprint(
      {macro_top, left, min(kMacroTileRows, launch.reticle.height - macro_top), kTileColumns});
  const SharedTaps taps(memory, box);
  CopyBorder(resampler, box, taps);
  CopyInside(resampler, box, taps);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();

  const int top = macro_top + static_cast<int>(threadIdx.y) * kTileRows;
  if (top >= launch.reticle.height) return;
  const double sum = FoldWarp(SumTile<kMethod, T>(resampler, taps, window, top, left));
  const uint32_t tile = top / kTileRows * gridDim.x + blockIdx.x;
  if (threadIdx.x == 0) window.sums[tile] = sum;
}

auto MacroTileKernel(Interpolation method, PixelType type) {
  return WithPixelType(type, [&]<typename T>(T /*pixel*/) {
    return method == Interpolation::kBilinear ? &SumMacroTiles<Interpolation::kBilinear, T>
                                              : &SumMacroTiles<Interpolation::kBicubic, T>;
  });
}

}  // namespace

cudaError_t LoadSharedTemplateKernels(const cudaDeviceProp& properties, DeviceTraits& traits) {
  traits.shared_bytes =
      std::min(static_cast<int>(properties.sharedMemPerBlockOptin), kMostSharedBytes);
  for (const Interpolation method : {Interpolation::kBilinear, Interpolation::kBicubic}) {
    for (const PixelType type : kPixelTypes) {
      const cudaError_t error =
          cudaFuncSetAttribute(MacroTileKernel(method, type),
                               cudaFuncAttributeMaxDynamicSharedMemorySize, traits.shared_bytes);
      if (error != cudaSuccess) return error;
    }
  }
  return cudaSuccess;
}

cudaError_t LaunchSharedTemplateScan(const AngleLaunch& launch, cudaStream_t stream) {
  const LaunchShape shape{dim3(TilesAcross(launch.reticle),
                               CeilDiv(launch.reticle.height, kMacroTileRows), launch.sample_count),
                          dim3(kAccumulators, kTilesPerMacroTile),
                          launch.shared_floats * sizeof(float)};
  return LaunchKernel(MacroTileKernel(launch.method, launch.type), shape, stream, launch);
}

}  // namespace reticle::gpu
