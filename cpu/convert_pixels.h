// Converts pixels of any type to one that the kernels read.
#ifndef RETICLE_CPU_CONVERT_PIXELS_H_
#define RETICLE_CPU_CONVERT_PIXELS_H_

#include <cstddef>
#include <cstdint>

#include "reticle/pixel_type.h"

namespace reticle::cpu {

// Rows of pixels, at any alignment.
struct PixelRows {
  const std::byte* corner;
  PixelType type;
  int64_t width;
  int64_t height = 1;
  int64_t pitch = 0;  // In bytes.
};

// `type` is that of the pixels, or one of kPixelTypes that holds it.
void ConvertPixels(const PixelRows& from, PixelType type, std::byte* to, int64_t to_pitch = 0);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_CONVERT_PIXELS_H_
