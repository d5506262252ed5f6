// Runs matrix products on a GPU's float64 tensor cores.
#ifndef RETICLE_GPU_PRODUCT_RUNNER_H_
#define RETICLE_GPU_PRODUCT_RUNNER_H_

#include <cuda_runtime_api.h>

#include <memory>

#include "absl/status/statusor.h"
#include "core/planning/products.h"
#include "gpu/cuda_device.h"
#include "gpu/product_plan.h"
#include "gpu/staging.h"
#include "util/mutex.h"

namespace reticle::gpu {

// Returns whether the current device can run products, and if so loads their kernels.
absl::StatusOr<bool> LoadProducts(const cudaDeviceProp& properties, const DeviceTraits& traits);

// Runs the products of all a device's lanes. One product fills the device, so they take turns with
// one scratch memory, which is allocated when the first needs it. Thread-safe.
class ProductRunner {
 public:
  ProductRunner(std::shared_ptr<const CudaDevice> device, const DeviceTraits& traits,
                HostCopier& copier);
  ~ProductRunner();

  // Runs a product to its end on the caller's stream, whose device is current. `staging` needs room
  // for kMaxProductTableBytes, and is left as it was. Returns false, with nothing done, if the
  // device has no products or no memory to spare, or if the reticles are too large.
  absl::StatusOr<bool> Run(const Product& product, Staging& staging, cudaStream_t stream);

 private:
  struct Memory;

  absl::Status Allocate() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RunPart(const Product& part, Staging& staging, cudaStream_t stream)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<const CudaDevice> device_;
  const DeviceTraits traits_;
  HostCopier& copier_;

  Mutex mutex_;
  std::unique_ptr<Memory> memory_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_PRODUCT_RUNNER_H_
