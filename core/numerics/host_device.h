// RETICLE_HOST_DEVICE marks arithmetic that both back ends compile. Such a function is always
// inlined, so that on a CPU it takes on its caller's instruction set.
#ifndef RETICLE_CORE_NUMERICS_HOST_DEVICE_H_
#define RETICLE_CORE_NUMERICS_HOST_DEVICE_H_

#ifdef __CUDACC__
#define RETICLE_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define RETICLE_HOST_DEVICE inline __attribute__((always_inline))
#endif

#endif  // RETICLE_CORE_NUMERICS_HOST_DEVICE_H_
