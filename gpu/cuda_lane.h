// The CUDA back end's lanes, and the loading and launching of the kernels that they use.
#ifndef RETICLE_GPU_CUDA_LANE_H_
#define RETICLE_GPU_CUDA_LANE_H_

#include <cuda_runtime_api.h>

#include <memory>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "gpu/cuda_device.h"
#include "gpu/product_runner.h"
#include "gpu/scan_plan.h"

namespace reticle::gpu {

// Makes a lane with a stream of its own, and allocates all the memory that the lane will ever use.
// `products` and `copier` must outlive it.
absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(std::shared_ptr<const CudaDevice> device,
                                                  const DeviceTraits& traits,
                                                  ProductRunner& products, HostCopier& copier);

// Loads every kernel on the current device, which has these properties.
absl::StatusOr<DeviceTraits> LoadKernels(const cudaDeviceProp& properties);

// Queues a staged plan's kernels. Its tables must precede them on the stream.
absl::Status LaunchPlan(const ScanPlan& plan, double* radiances, cudaStream_t stream);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_CUDA_LANE_H_
