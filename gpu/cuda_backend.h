// The back end that computes on an NVIDIA GPU. This header needs none of CUDA's.
#ifndef RETICLE_GPU_CUDA_BACKEND_H_
#define RETICLE_GPU_CUDA_BACKEND_H_

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "core/gpu_memory.h"
#include "gpu/kernels/product_kernel.h"

namespace reticle::gpu {

// How a thread waits for the device. CUDA keeps this setting for the whole process.
enum class Waiting {
  kAsHostChose,  // The setting is left alone.
  kYield,        // The thread yields. Sleeping instead would add 0.1 ms to a frame.
};

// The back end on CUDA device `device`, or FAILED_PRECONDITION with the reason: no driver, no such
// device, one too old for the kernels, or a build without CUDA. No call on it, its lanes or its
// memory changes the calling thread's current device. `only_kernel` is for tests: see DeviceTraits.
absl::StatusOr<std::unique_ptr<Backend>> NewBackend(int device,
                                                    Waiting waiting = Waiting::kAsHostChose,
                                                    std::optional<ProductKernel> only_kernel = {});

// Its Locate is FAILED_PRECONDITION if CUDA cannot be used.
const GpuMemory& CallersMemory();

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_CUDA_BACKEND_H_
