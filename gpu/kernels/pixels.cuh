// Reads and writes a pixel of any type.
#ifndef RETICLE_GPU_KERNELS_PIXELS_CUH_
#define RETICLE_GPU_KERNELS_PIXELS_CUH_

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstddef>
#include <type_traits>

#include "core/numerics/pixels.h"

namespace reticle::gpu {

// Whether pixels of T may not be finite, and so may need to be hidden.
template <typename T>
inline constexpr bool kMayHide = !std::is_integral_v<T>;

// The value of a pixel, through the read-only cache. That of a float16 is a float.
template <typename T>
__device__ auto LoadPixel(const T* pixel) {
  if constexpr (std::is_same_v<T, Float16>) {
    return __half2float(__ushort_as_half(__ldg(&pixel->bits)));
  } else {
    return __ldg(pixel);
  }
}

// These two are for kernels that only copy, and so can afford to ask the type of every pixel.
__device__ inline double LoadAnyPixel(const std::byte* pixel, PixelType type) {
  return WithStoredType(type, [&]<typename T>(T /*pixel*/) -> double {
    return ValueOfBits<T>(__ldg(reinterpret_cast<const BitsFor<T>*>(pixel)), IsBigEndian(type));
  });
}

// The type is little-endian, and holds the value.
__device__ inline void StoreAnyPixel(double value, PixelType type, std::byte* pixel) {
  WithStoredType(type, [&]<typename T>(T /*pixel*/) {
    if constexpr (std::is_same_v<T, Float16>) {
      *reinterpret_cast<uint16_t*>(pixel) = __half_as_ushort(__double2half(value));
    } else {
      *reinterpret_cast<T*>(pixel) = static_cast<T>(value);
    }
  });
}

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_PIXELS_CUH_
