// Converts pixels of any type to one that the kernels read.
#ifndef RETICLE_CPU_CONVERT_PIXELS_H_
#define RETICLE_CPU_CONVERT_PIXELS_H_

#include <cstddef>
#include <cstdint>

#include "reticle/pixel_type.h"

namespace reticle::cpu {

// Converts `count` pixels, at any alignment, to one of kPixelTypes that holds their type.
void ConvertPixels(const std::byte* from, PixelType from_type, int64_t count, std::byte* to,
                   PixelType to_type);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_CONVERT_PIXELS_H_
