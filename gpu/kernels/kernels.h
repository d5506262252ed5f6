// The host's calls that load and launch the kernels. A launch only queues its kernel, so what its
// arguments point to must stay until the stream has run it.
#ifndef RETICLE_GPU_KERNELS_KERNELS_H_
#define RETICLE_GPU_KERNELS_KERNELS_H_

#include <cuda_runtime_api.h>

#include "gpu/kernels/tables.h"

namespace reticle::gpu {

// Each of these loads kernels on the current device, so that no frame waits for that, and fails if
// they were built for no architecture that it can run. Two also fill in their part of `traits`.
cudaError_t LoadScanKernels();
cudaError_t LoadSquareKernels();
cudaError_t LoadFoldKernel(DeviceTraits& traits);
cudaError_t LoadPatchKernels();
cudaError_t LoadTransposeKernel();
cudaError_t LoadDrawKernel();
cudaError_t LoadTemplateKernels();
cudaError_t LoadSharedTemplateKernels(const cudaDeviceProp& properties, DeviceTraits& traits);

cudaError_t LaunchPatches(const PatchLaunch& launch, cudaStream_t stream);
// Replaces each NaN with +0, in `count` pixels of float32 or float64.
cudaError_t LaunchClearNans(std::byte* pixels, uint32_t count, PixelType type, cudaStream_t stream);
// Writes column-major frames as row-major ones. The two arrays must not overlap.
cudaError_t LaunchTranspose(const std::byte* columns, std::byte* rows, uint32_t frames, Shape shape,
                            PixelType type, cudaStream_t stream);
cudaError_t LaunchDraw(const DrawLaunch& launch, cudaStream_t stream);
cudaError_t LaunchRender(const RenderLaunch& launch, cudaStream_t stream);

// Each of these sums every tile of every sample. Two are in scan.cu, and the last in template.cu.
cudaError_t LaunchLoneScan(const LoneLaunch& launch, double* tile_sums, cudaStream_t stream);
cudaError_t LaunchBundleScan(const ScanLaunch& launch, cudaStream_t stream);
cudaError_t LaunchAngleScan(const AngleLaunch& launch, cudaStream_t stream);

// This gives LaunchAngleScan's sums, but sooner. The launch's `shared_floats` must not be 0.
cudaError_t LaunchSharedTemplateScan(const AngleLaunch& launch, cudaStream_t stream);

// This gives LaunchBundleScan's sums, but sooner. The launch must be of squares.
cudaError_t LaunchSquareScan(const ScanLaunch& launch, cudaStream_t stream);

// Sums only the tiles listed.
cudaError_t LaunchStaleScan(const StaleLaunch& launch, cudaStream_t stream);

// Adds each sample's tile sums into its radiance. Queue it after the scans.
cudaError_t LaunchFold(const FoldLaunch& launch, const double* tile_sums, double* radiances,
                       cudaStream_t stream);

// These are only for a device with float64 tensor cores. The check adds to `wrong` how many of some
// thousands of their sums differ from those of FMAs; if any does, no product may be launched.
cudaError_t LoadProductKernels();
cudaError_t LaunchChainCheck(unsigned* wrong, cudaStream_t stream);
cudaError_t LaunchProduct(const ProductLaunch& launch, cudaStream_t stream);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_KERNELS_H_
