// What a product's kernels share: the layout of the packed operands, and the tensor cores' MMA.
#ifndef RETICLE_GPU_KERNELS_PRODUCT_CUH_
#define RETICLE_GPU_KERNELS_PRODUCT_CUH_

#include <cstdint>
#include <type_traits>

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {

// A tensor core's operand is a group of eight frames or reticles, in which thread 4g + r holds a
// pixel of number g, from the r-th 32 columns of the tile's row. A panel is four such groups, so a
// thread has four pixels of each row.
inline constexpr int kGroup = 8;
inline constexpr int kGroups = kPanel / kGroup;

template <typename T>
struct alignas(16) GroupPixels {
  T of_group[kGroups];
};

// One tile of a panel of frames or reticles.
template <typename T>
struct PackedTile {
  GroupPixels<T> at[kAccumulators][kTileRows][kAccumulators];  // By pass, row and thread.
};

static_assert(sizeof(PackedTile<float>) == ProductLaunch::kPanelTileBytes);

// A launch's packed memory holds all the reticles' tiles, and then all the frames'.
__device__ inline PackedTile<float>* ReticleTile(const ProductLaunch& launch, int tile, int panel) {
  return reinterpret_cast<PackedTile<float>*>(launch.packed) +
         tile * launch.reticle_panels_to_pack() + panel;
}

template <typename T>
__device__ PackedTile<T>* FrameTile(const ProductLaunch& launch, int tile, int panel) {
  return reinterpret_cast<PackedTile<T>*>(ReticleTile(launch, launch.tiles_at_once, 0)) +
         tile * launch.frame_panels() + panel;
}

// In these two, `tile` counts among all of a reticle's, not only those that are packed at once.
__device__ inline uint8_t* NonfiniteRows(const ProductLaunch& launch, int tile, int frame_panel) {
  return launch.nonfinite_rows + (tile * launch.frame_panels() + frame_panel) * kTileRows;
}

__device__ inline double* TileSumOf(const ProductLaunch& launch, int tile, int frame, int sample) {
  const int64_t row = int64_t{tile} * launch.frame_panels() * kPanel + frame;
  return launch.tile_sums + row * launch.sum_columns() + sample;
}

// One thread's pixels of a group in two rows, the upper first.
using TwoRows = double2;

// Adds two rows' runs to two groups of frames under one group of reticles. Thread 4g + r has the
// sums of frame g under reticles 2r and 2r + 1.
__device__ inline void MmaRows(TwoRows first_frames, TwoRows second_frames, TwoRows reticles,
                               double2& first, double2& second) {
#if __CUDA_ARCH__ >= 900
#define RETICLE_MMA                                                                          \
  "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, " \
  "{%0,%1,%2,%3};"
#else
#define RETICLE_MMA                                                               \
  "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%4}, {%8}, {%0,%1};" \
  "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2,%3}, {%5}, {%8}, {%2,%3};" \
  "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%6}, {%9}, {%0,%1};" \
  "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2,%3}, {%7}, {%9}, {%2,%3};"
#endif
#if __CUDA_ARCH__ >= 800
  asm(RETICLE_MMA
      : "+d"(first.x), "+d"(first.y), "+d"(second.x), "+d"(second.y)
      : "d"(first_frames.x), "d"(second_frames.x), "d"(first_frames.y), "d"(second_frames.y),
        "d"(reticles.x), "d"(reticles.y));
#endif
#undef RETICLE_MMA
}

cudaError_t LoadProductPackKernels();
cudaError_t LoadProductRepairKernels();

// The repair is only for frames of floats. The fold makes the radiances of the tile sums.
cudaError_t LaunchProductRepair(const ProductLaunch& launch, cudaStream_t stream);
cudaError_t LaunchProductFold(const ProductLaunch& launch, cudaStream_t stream);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_PRODUCT_CUH_
