// Each call queues a kernel. What its arguments point to must stay until the stream has run it.
#ifndef RETICLE_GPU_KERNELS_KERNELS_H_
#define RETICLE_GPU_KERNELS_KERNELS_H_

#include <cuda_runtime_api.h>

#include "gpu/kernels/tables.h"

namespace reticle::gpu {

// Loads the kernels on the current device, so that no frame waits for that. Fails if they were
// built for no architecture that it can run. Two of them also fill in their part of `traits`.
cudaError_t LoadScanKernels();
cudaError_t LoadSquareKernels();
cudaError_t LoadFoldKernel(DeviceTraits& traits);
cudaError_t LoadPatchKernels();
cudaError_t LoadTransposeKernel();
cudaError_t LoadDrawKernel();
cudaError_t LoadTemplateKernels();
cudaError_t LoadSharedTemplateKernels(const cudaDeviceProp& properties, DeviceTraits& traits);

cudaError_t LaunchPatches(const PatchLaunch& launch, cudaStream_t stream);
// For `count` pixels of float32 or float64.
cudaError_t LaunchClearNans(std::byte* pixels, uint32_t count, PixelType type, cudaStream_t stream);
// Writes column-major frames of that shape and type as row-major ones, elsewhere.
cudaError_t LaunchTranspose(const std::byte* columns, std::byte* rows, uint32_t frames, Shape shape,
                            PixelType type, cudaStream_t stream);
cudaError_t LaunchDraw(const DrawLaunch& launch, cudaStream_t stream);
cudaError_t LaunchRender(const RenderLaunch& launch, cudaStream_t stream);

// Each sums every tile of every sample.
cudaError_t LaunchScan(const LoneLaunch& launch, double* tile_sums, cudaStream_t stream);
cudaError_t LaunchScan(const ScanLaunch& launch, cudaStream_t stream);
cudaError_t LaunchScan(const AngleLaunch& launch, cudaStream_t stream);

// The same sums as the function above, but faster. It is only for a launch whose `shared_floats` is
// not 0.
cudaError_t LaunchSharedTemplateScan(const AngleLaunch& launch, cudaStream_t stream);

// For a launch of squares. It has the sums that LaunchScan would give, but is faster.
cudaError_t LaunchSquareScan(const ScanLaunch& launch, cudaStream_t stream);

// Sums only the tiles listed.
cudaError_t LaunchScan(const StaleLaunch& launch, cudaStream_t stream);

// Sums each sample's tile sums. It follows the scans.
cudaError_t LaunchFold(const FoldLaunch& launch, const double* tile_sums, double* radiances,
                       cudaStream_t stream);

// These are only for a device with float64 tensor cores. The check adds to `wrong` how many of some
// thousands of their sums differ from those of FMAs; if any does, no product may be launched.
cudaError_t LoadProductKernels();
cudaError_t LaunchChainCheck(unsigned* wrong, cudaStream_t stream);
cudaError_t LaunchProduct(const ProductLaunch& launch, cudaStream_t stream);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_KERNELS_H_
