// How Missing::kSkip works: each NaN becomes +0 as the pixel is copied to the device, so that no
// kernel that sums needs to know of it.
#ifndef RETICLE_CORE_NUMERICS_MISSING_H_
#define RETICLE_CORE_NUMERICS_MISSING_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/numerics/host_device.h"
#include "reticle/pixel_type.h"

namespace reticle {

// Whether pixels of this type have to be changed on their way in.
constexpr bool SkipsNans(Missing missing, PixelType type) {
  return missing == Missing::kSkip && IsFloat(type);
}

// Whether the kernels that scan can read such pixels as they are.
constexpr bool NeedsNoChange(Missing missing, PixelType type) {
  return HeldType(type) == type && !SkipsNans(missing, type);
}

// The bits of a float32 or a float64, or those of +0 if it is NaN.
RETICLE_HOST_DEVICE uint32_t WithoutNan(uint32_t bits) {
  return static_cast<int32_t>(bits & 0x7FFFFFFF) > 0x7F800000 ? 0 : bits;
}
RETICLE_HOST_DEVICE uint64_t WithoutNan(uint64_t bits) {
  return (bits & 0x7FFFFFFFFFFFFFFF) > 0x7FF0000000000000 ? 0 : bits;
}

// Replaces each NaN with +0, in whole pixels of float32 or float64 at any alignment.
void ClearNans(std::span<std::byte> pixels, PixelType type);

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_MISSING_H_
