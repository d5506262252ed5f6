// Owners and error checks for the CUDA runtime. All act on the calling thread's current device.
#ifndef RETICLE_GPU_CUDA_HANDLES_H_
#define RETICLE_GPU_CUDA_HANDLES_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace reticle::gpu {

// Running out of memory is RESOURCE_EXHAUSTED, and every other error INTERNAL.
absl::Status Check(cudaError_t error, std::source_location place = std::source_location::current());

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};

using DeviceBytes = std::unique_ptr<std::byte, Releaser<cudaFree>>;
// Host memory that kernels and the copy engine reach at the same address.
using PinnedBytes = std::unique_ptr<std::byte, Releaser<cudaFreeHost>>;
using OwnedStream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using OwnedEvent = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;

absl::StatusOr<DeviceBytes> AllocateOnDevice(int64_t bytes);
absl::StatusOr<PinnedBytes> AllocatePinned(int64_t bytes);
absl::StatusOr<OwnedStream> NewStream();
absl::StatusOr<OwnedEvent> NewEvent();

// Queues some work on a stream of its own, so that it waits for no other, and waits for it.
// cudaStreamPerThread will not do: a forked child crashes as it exits, when the driver destroys the
// one that it inherited.
absl::Status RunAndWait(absl::FunctionRef<cudaError_t(cudaStream_t)> enqueue);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_CUDA_HANDLES_H_
