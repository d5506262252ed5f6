// Queuing a kernel.
//
// Nothing that nvcc compiles may use a designated initializer. If one skips a member, CUDA 12.0
// drops all that follow with no warning, which would put a kernel on the wrong stream.
// scripts/lint checks it.
#ifndef RETICLE_GPU_KERNELS_LAUNCH_CUH_
#define RETICLE_GPU_KERNELS_LAUNCH_CUH_

#include <cuda_runtime.h>

#include <cstddef>
#include <type_traits>

namespace reticle::gpu {

struct LaunchShape {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  // It may start while the kernel before it still runs, since it waits for that one by itself.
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

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_LAUNCH_CUH_
