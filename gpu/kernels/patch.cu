// Copies uploaded rectangles into their scenes, in the scenes' types and less any NaNs to skip.
//
// A scene pixel belongs to one thread, by its row and column alone, and each thread goes through
// the patches in order. So where patches overlap the later wins, with no barrier.

#include <algorithm>
#include <bit>

#include "core/numerics/missing.h"
#include "core/numerics/summation.h"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/pixels.cuh"

namespace reticle::gpu {
namespace {

// This many threads share a scene's columns, and blocks its rows. Both must be powers of two.
constexpr int kColumnOwners = 128;
constexpr int kMaxRowOwners = 512;

// The first of `start`, `start` + 1, ... that belongs to `owner`, counted from `start`.
__device__ int FirstOwned(int start, unsigned owner, unsigned owners) {
  return static_cast<int>((owner - start) & (owners - 1));
}

// Calls `copy` for each of this thread's pixels, with its patch's pixels, its place among those,
// and its place in the scene.
template <int kUnrolled, typename Copy>
__device__ void ForEachPixel(const PatchList& list, const Patch* __restrict__ patches,
                             const Copy& copy) {
  for (uint32_t i = 0; i < list.patches; ++i) {
    const Patch patch = patches[list.first_patch + i];
    const Rect rect = patch.rect;
    for (int row = FirstOwned(rect.top, blockIdx.y, gridDim.y); row < rect.height;
         row += static_cast<int>(gridDim.y)) {
      const int64_t from = int64_t{row} * rect.width;
      const int64_t to = int64_t{rect.top + row} * list.scene_width + rect.left;
#pragma unroll kUnrolled
      for (int column = FirstOwned(rect.left, threadIdx.x, kColumnOwners); column < rect.width;
           column += kColumnOwners) {
        copy(patch.pixels, from + column, to + column);
      }
    }
  }
}

__global__ void __launch_bounds__(kColumnOwners) ApplyPatches(const PatchLaunch launch) {
  const PatchList list = launch.lists[blockIdx.x];
  if (list.patch_type != list.scene_type) {
    return ForEachPixel<1>(
        list, launch.patches, [&](const std::byte* pixels, int64_t from, int64_t to) {
          const double value =
              LoadAnyPixel(pixels + from * PixelBytes(list.patch_type), list.patch_type);
          StoreAnyPixel(list.skips_nans && isnan(value) ? 0 : value, list.scene_type,
                        list.scene + to * PixelBytes(list.scene_type));
        });
  }
  WithPixelType(list.scene_type, [&]<typename T>(T /*pixel*/) {
    ForEachPixel<4>(list, launch.patches, [&](const std::byte* pixels, int64_t from, int64_t to) {
      BitsFor<T> bits = __ldg(reinterpret_cast<const BitsFor<T>*>(pixels) + from);
      if constexpr (kMayHide<T>) {
        if (list.skips_nans) bits = WithoutNan(bits);
      }
      reinterpret_cast<BitsFor<T>*>(list.scene)[to] = bits;
    });
  });
}

}  // namespace

cudaError_t LoadPatchKernels() { return Preload(ApplyPatches); }

cudaError_t LaunchPatches(const PatchLaunch& launch, cudaStream_t stream) {
  const unsigned row_owners =
      std::bit_ceil(static_cast<unsigned>(std::min(launch.most_rows, kMaxRowOwners)));
  return LaunchKernel(ApplyPatches, {dim3(launch.list_count, row_owners), dim3(kColumnOwners)},
                      stream, launch);
}

}  // namespace reticle::gpu
