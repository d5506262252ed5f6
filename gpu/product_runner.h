// Runs matrix products on a GPU.
#ifndef RETICLE_GPU_PRODUCT_RUNNER_H_
#define RETICLE_GPU_PRODUCT_RUNNER_H_

#include <cuda_runtime_api.h>

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/planning/products.h"
#include "gpu/cuda_device.h"
#include "gpu/cuda_handles.h"
#include "gpu/product_plan.h"
#include "gpu/staging.h"
#include "util/mutex.h"

namespace reticle::gpu {

// Loads the products' kernels on the current device, and fills in their part of `traits`.
absl::Status LoadProducts(const cudaDeviceProp& properties, DeviceTraits& traits);

// Queues the kernels of a part that has been staged.
absl::Status LaunchProduct(const ProductLaunch& launch, const DeviceTraits& traits,
                           cudaStream_t stream);

// The scratch memory of all a device's lanes. One product fills the device, so they take turns with
// it. Thread-safe, and for a thread on which the device is current.
class SharedScratch {
 public:
  explicit SharedScratch(std::shared_ptr<const CudaDevice> device) : device_(std::move(device)) {}
  ~SharedScratch();

  // The memory, which the first call allocates. It is null if the device has none to spare.
  absl::StatusOr<std::byte*> Get();

  // Queues a part, to run after all that have been queued so far, on any stream.
  absl::Status Launch(const ProductLaunch& launch, const DeviceTraits& traits, cudaStream_t stream);

 private:
  const std::shared_ptr<const CudaDevice> device_;

  Mutex mutex_;
  DeviceBytes memory_ ABSL_GUARDED_BY(mutex_);
  OwnedEvent last_part_ ABSL_GUARDED_BY(mutex_);
};

// One lane's products. While a part runs, the radiances of the one before go back to the host.
class ProductRunner {
 public:
  // The radiances that are on their way to the host take this much of the device.
  static constexpr int64_t kResultBytes = 2 * kMostPartRadiances * sizeof(double);

  // All the arguments must outlive it. `staging` has room for kMaxProductTableBytes, and is left as
  // it was. Between a Finish and the next Add, `results` may serve for something else.
  static absl::StatusOr<ProductRunner> Create(const DeviceTraits& traits, SharedScratch& scratch,
                                              Staging& staging, HostCopier& copier,
                                              std::byte* results, cudaStream_t stream);

  // As ChooseKernel, but also nullopt if there is no room for products' memory, which it allocates.
  absl::StatusOr<std::optional<ProductKernel>> Choose(const Scan& scan, int64_t frames);

  // Queues a product, with a kernel that Choose gave for its samples.
  absl::Status Add(const Product& product, ProductKernel kernel);

  // Waits for all that is on the stream, and for the last radiances.
  absl::Status Finish();
  // The same after a failure, but it drops those radiances.
  void Abandon();

 private:
  // A part whose radiances have yet to reach the host.
  struct Undelivered {
    const double* from;
    double* to;
    int64_t pitch;
    PartSize size;
  };

  ProductRunner(const DeviceTraits& traits, SharedScratch& scratch, Staging& staging,
                HostCopier& copier, std::byte* results, cudaStream_t stream)
      : traits_(traits),
        scratch_(scratch),
        staging_(staging),
        copier_(copier),
        results_(results),
        stream_(stream) {}

  absl::Status AddPart(const Product& part, ProductKernel kernel);
  absl::Status Deliver();

  const DeviceTraits& traits_;
  SharedScratch& scratch_;
  Staging& staging_;
  HostCopier& copier_;
  std::byte* results_;
  cudaStream_t stream_;

  std::byte* scratch_memory_ = nullptr;
  OwnedStream download_;
  PinnedBytes downloaded_;  // One part's radiances.
  OwnedEvent computed_;     // It follows the undelivered part.
  std::optional<Undelivered> undelivered_;
  int half_ = 0;  // Of results_, for the next part.
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_PRODUCT_RUNNER_H_
