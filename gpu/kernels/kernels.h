// The host's calls that load and launch the kernels. A launch only queues its kernel, so what its
// arguments point to must stay until the stream has run it.
#ifndef RETICLE_GPU_KERNELS_KERNELS_H_
#define RETICLE_GPU_KERNELS_KERNELS_H_

#include <cuda_runtime_api.h>

#include "gpu/kernels/adjoint_tables.h"
#include "gpu/kernels/tables.h"

namespace reticle::gpu {

// Each of these loads kernels on the current device, so that no frame waits for that, and fails if
// they were built for no architecture that it can run. Some also fill in their part of `traits`.
cudaError_t LoadScanKernels();
cudaError_t LoadSquareKernels();
cudaError_t LoadFoldKernel(DeviceTraits& traits);
cudaError_t LoadPatchKernels();
cudaError_t LoadGatherKernels();
cudaError_t LoadSparseKernels();
cudaError_t LoadBlendKernel();
cudaError_t LoadAdjointKernels();
cudaError_t LoadAdjointProductKernels(const DeviceTraits& traits);  // After the products' kernels.
cudaError_t LoadFewReticlesKernel();
cudaError_t LoadIntegerKernels(DeviceTraits& traits);
cudaError_t LoadDrawKernel();
cudaError_t LoadTemplateKernels();
cudaError_t LoadSharedTemplateKernels(const cudaDeviceProp& properties, DeviceTraits& traits);

cudaError_t LaunchPatches(const PatchLaunch& launch, cudaStream_t stream);
// The frames must not overlap their copy.
cudaError_t LaunchGather(const GatherLaunch& launch, cudaStream_t stream);
cudaError_t LaunchScatter(const ScatterLaunch& launch, cudaStream_t stream);
// Raises `worst` to the greatest magnitude among pixels of uint8, int8 or float32, or to one of
// these two if there is such a pixel.
inline constexpr int32_t kNoInt8 = 1 << 8;
inline constexpr int32_t kNotFinite = 1 << 9;
cudaError_t LaunchSurvey(const std::byte* pixels, int64_t count, PixelType type, int32_t* worst,
                         cudaStream_t stream);
// Sets `found` if any of the numbers is not finite.
cudaError_t LaunchFiniteCheck(const StridedMatrix& numbers, Shape shape, int32_t* found,
                              cudaStream_t stream);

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

// Queues both the kernel that sums a sparse set's tiles and the one that adds up their sums.
cudaError_t LaunchSparse(const SparseLaunch& launch, cudaStream_t stream);

cudaError_t LaunchBlend(const BlendLaunch& launch, cudaStream_t stream);

cudaError_t LaunchClear(const ImageRegions& images, cudaStream_t stream);
cudaError_t LaunchWeighing(const SampleWeights& from, int32_t rows, const TermWeights& to,
                           cudaStream_t stream);
cudaError_t LaunchAdjoint(const AdjointLaunch& launch, cudaStream_t stream);
// With more than one row of weights, this needs the float64 tensor cores.
cudaError_t LaunchAdjointProduct(const AdjointProduct& launch, cudaStream_t stream);

// These are only for a device with float64 tensor cores. The check adds to `wrong` how many of some
// thousands of their sums differ from those of FMAs; if any does, they may not be used.
cudaError_t LoadFloat64Kernels();
cudaError_t LaunchChainCheck(unsigned* wrong, cudaStream_t stream);
// Packs `tiles` tiles from `first_tile`, of the frames and of any reticles that are not packed yet.
cudaError_t LaunchProductPack(const ProductLaunch& launch, int first_tile, int tiles,
                              cudaStream_t stream);

// Each of these queues all the kernels of a part of a product, by one ProductKernel.
cudaError_t LaunchFewReticles(const ProductLaunch& launch, const DeviceTraits& traits,
                              cudaStream_t stream);
cudaError_t LaunchFloat64Product(const ProductLaunch& launch, cudaStream_t stream);
cudaError_t LaunchIntegerProduct(const ProductLaunch& launch, const DeviceTraits& traits,
                                 cudaStream_t stream);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_KERNELS_H_
