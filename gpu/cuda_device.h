// Makes a CUDA device current for a scope, without disturbing the host program's own choice.
#ifndef RETICLE_GPU_CUDA_DEVICE_H_
#define RETICLE_GPU_CUDA_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"

namespace reticle::gpu {

// A share in one device's primary context, which is the one that the host program's own CUDA code
// uses too. Thread-safe.
//
// cudaSetDevice would change the thread's current device for the host program as well, and setting
// it back would open a context on a device that may have had none. So the context is pushed and
// popped instead, and the runtime's calls act on it in between.
class CudaDevice {
 public:
  // While a Scope lives, the device is the thread's current one. Then the earlier one returns.
  class Scope {
   public:
    explicit Scope(const CudaDevice& device);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

    // If the status is an error, make no CUDA call: it would act on the host program's device.
    const absl::Status& status() const { return status_; }

   private:
    const CudaDevice& device_;
    const absl::Status status_;
  };

  static absl::StatusOr<std::shared_ptr<const CudaDevice>> Open(int ordinal);
  ~CudaDevice();

 private:
  struct Context;

  explicit CudaDevice(std::unique_ptr<Context> context);

  const std::unique_ptr<Context> context_;
};

// What CUDA knows of the memory at an address.
struct MemoryFacts {
  std::optional<int> gpu;  // The device that has it, if it is a device's or is managed.
  // If it is the host's and pinned, the bytes from there to the end of its allocation.
  int64_t pinned_bytes = 0;
};

// It needs no current device, and opens none.
absl::StatusOr<MemoryFacts> DescribeMemory(const std::byte* address);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_CUDA_DEVICE_H_
