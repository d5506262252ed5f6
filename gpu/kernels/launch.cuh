// Helpers that load a kernel, and queue it on a stream.
//
// Nothing that nvcc compiles may use a designated initializer. If one skips a member, CUDA 12.0
// drops all that follow with no warning, which would put a kernel on the wrong stream. scripts/lint
// checks for them.
#ifndef RETICLE_GPU_KERNELS_LAUNCH_CUH_
#define RETICLE_GPU_KERNELS_LAUNCH_CUH_

#include <cuda_runtime.h>

#include <cstddef>
#include <type_traits>

#include "reticle/pixel_type.h"

namespace reticle::gpu {

struct LaunchShape {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  // Whether the kernel may start while the one before it runs: a programmatic dependent launch.
  bool starts_early = false;
};

template <typename... Arguments>
cudaError_t LaunchKernel(void (*kernel)(Arguments...), const LaunchShape& shape,
                         cudaStream_t stream, std::type_identity_t<const Arguments&>... arguments) {
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes,
                                  stream,     &early,      shape.starts_early ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

// Asking for a kernel's attributes makes CUDA load it now, and not at its first launch.
template <typename... Kernels>
cudaError_t Preload(Kernels*... kernels) {
  cudaFuncAttributes attributes{};
  cudaError_t error = cudaSuccess;
  ((error = error == cudaSuccess ? cudaFuncGetAttributes(&attributes, kernels) : error), ...);
  return error;
}

// Calls `load` as WithPixelType does, for each type in turn, until one call fails.
template <typename Load>
cudaError_t ForEachPixelType(const Load& load) {
  for (const PixelType type : kPixelTypes) {
    if (const cudaError_t error = WithPixelType(type, load); error != cudaSuccess) return error;
  }
  return cudaSuccess;
}

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_LAUNCH_CUH_
