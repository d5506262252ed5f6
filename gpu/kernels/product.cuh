// What the kernels of a product share.
#ifndef RETICLE_GPU_KERNELS_PRODUCT_CUH_
#define RETICLE_GPU_KERNELS_PRODUCT_CUH_

#include <cuda_runtime.h>

#include <cstdint>

#include "gpu/kernels/tables.h"

namespace reticle::gpu {

// Each kernel may be started while the one before it is ending, and must then wait for its results.
__device__ inline void FollowEarlierKernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// Here `tile` counts among all of a reticle's, not only those that are packed at once.
__device__ inline uint8_t* NonfiniteRows(const ProductLaunch& launch, int tile, int frame_panel) {
  return launch.nonfinite_rows + (tile * launch.frame_panels() + frame_panel) * kTileRows;
}

__device__ inline double* TileSumOf(const ProductLaunch& launch, int tile, int frame, int sample) {
  const int64_t row = int64_t{tile} * launch.frame_panels() * kPanel + frame;
  return launch.tile_sums + row * launch.reticle_panels() * kPanel + sample;
}

cudaError_t LoadProductRepairKernels();

// For frames of float32 or float64, once all the tiles have been multiplied. It
// mends each sum whose reticle is open over a pixel that is not finite.
cudaError_t LaunchProductRepair(const ProductLaunch& launch, cudaStream_t stream);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_PRODUCT_CUH_
