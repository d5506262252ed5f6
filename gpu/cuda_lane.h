// The CUDA back end's lanes, and the loading of the kernels that they use.
#ifndef RETICLE_GPU_CUDA_LANE_H_
#define RETICLE_GPU_CUDA_LANE_H_

#include <cuda_runtime_api.h>

#include <memory>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "gpu/cuda_device.h"
#include "gpu/product_runner.h"

namespace reticle::gpu {

// Makes a lane with a stream of its own, and allocates all the memory that the lane will ever use.
// The last three arguments must outlive it.
absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(std::shared_ptr<const CudaDevice> device,
                                                  const DeviceTraits& traits,
                                                  SharedScratch& scratch, HostCopier& copier);

// Loads every kernel on the current device, which has these properties.
absl::StatusOr<DeviceTraits> LoadKernels(const cudaDeviceProp& properties);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_CUDA_LANE_H_
