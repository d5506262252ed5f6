// Copies uploaded rectangles into their scenes, and clears the NaNs that a session skips.
//
// A scene pixel belongs to one thread, by its row and column alone, and each thread goes through
// the patches in order. So where patches overlap the later wins, with no barrier.

#include <algorithm>
#include <bit>

#include "core/numerics/missing.h"
#include "core/numerics/summation.h"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"

namespace reticle::gpu {
namespace {

// This many threads share a scene's columns, and blocks its rows. Both must be powers of two.
constexpr int kColumnOwners = 128;
constexpr int kMaxRowOwners = 512;

constexpr int kClearThreads = 256;

// The first of `start`, `start` + 1, ... that belongs to `owner`, counted from `start`.
__device__ int FirstOwned(int start, unsigned owner, unsigned owners) {
  return static_cast<int>((owner - start) & (owners - 1));
}

template <typename T>
__device__ void Apply(const PatchList& list, const Patch* __restrict__ patches) {
  for (uint32_t i = 0; i < list.patches; ++i) {
    const Patch patch = patches[list.first_patch + i];
    const Rect rect = patch.rect;
    for (int row = FirstOwned(rect.top, blockIdx.y, gridDim.y); row < rect.height;
         row += static_cast<int>(gridDim.y)) {
      const T* __restrict__ from =
          reinterpret_cast<const T*>(patch.pixels) + int64_t{row} * rect.width;
      T* __restrict__ to =
          reinterpret_cast<T*>(list.scene) + int64_t{rect.top + row} * list.scene_width + rect.left;
#pragma unroll 4
      for (int column = FirstOwned(rect.left, threadIdx.x, kColumnOwners); column < rect.width;
           column += kColumnOwners) {
        T pixel = __ldg(from + column);
        if constexpr (sizeof(T) >= sizeof(float)) {
          if (list.skips_nans) pixel = WithoutNan(pixel);
        }
        to[column] = pixel;
      }
    }
  }
}

__global__ void __launch_bounds__(kColumnOwners) ApplyPatches(const PatchLaunch launch) {
  const PatchList list = launch.lists[blockIdx.x];
  switch (list.pixel_bytes) {
    case 1:
      return Apply<uint8_t>(list, launch.patches);
    case 2:
      return Apply<uint16_t>(list, launch.patches);
    case 4:
      return Apply<uint32_t>(list, launch.patches);
    default:
      return Apply<uint64_t>(list, launch.patches);
  }
}

template <typename Bits>
__device__ void ClearNan(Bits* pixel) {
  if (const Bits bits = *pixel; WithoutNan(bits) != bits) *pixel = 0;
}

__global__ void __launch_bounds__(kClearThreads)
    ClearNanPixels(std::byte* pixels, uint32_t count, PixelType type) {
  const uint32_t i = blockIdx.x * kClearThreads + threadIdx.x;
  if (i >= count) return;
  type == PixelType::kFloat64 ? ClearNan(reinterpret_cast<uint64_t*>(pixels) + i)
                              : ClearNan(reinterpret_cast<uint32_t*>(pixels) + i);
}

}  // namespace

cudaError_t LoadPatchKernels() { return Preload(ApplyPatches, ClearNanPixels); }

cudaError_t LaunchClearNans(std::byte* pixels, uint32_t count, PixelType type,
                            cudaStream_t stream) {
  return LaunchKernel(ClearNanPixels, {dim3(CeilDiv(count, kClearThreads)), dim3(kClearThreads)},
                      stream, pixels, count, type);
}

cudaError_t LaunchPatches(const PatchLaunch& launch, cudaStream_t stream) {
  const unsigned row_owners =
      std::bit_ceil(static_cast<unsigned>(std::min(launch.most_rows, kMaxRowOwners)));
  return LaunchKernel(ApplyPatches, {dim3(launch.list_count, row_owners), dim3(kColumnOwners)},
                      stream, launch);
}

}  // namespace reticle::gpu
