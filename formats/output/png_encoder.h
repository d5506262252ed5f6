// Encodes 8-bit images as PNG, for contact sheets and plots.
#ifndef RETICLE_FORMATS_OUTPUT_PNG_ENCODER_H_
#define RETICLE_FORMATS_OUTPUT_PNG_ENCODER_H_

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"

namespace reticle::formats {

using Rgb = std::array<uint8_t, 3>;

// Returns the bytes of a PNG file. The pixels are greys, or indices if there is a palette.
absl::StatusOr<std::string> EncodePng(Shape shape, std::span<const uint8_t> pixels,
                                      std::span<const Rgb> palette = {});

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_OUTPUT_PNG_ENCODER_H_
