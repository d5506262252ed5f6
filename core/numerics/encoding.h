// How a set's pixels are written down, on the wire and on a device. Equal values give equal bits
// in every encoding.
#ifndef RETICLE_CORE_NUMERICS_ENCODING_H_
#define RETICLE_CORE_NUMERICS_ENCODING_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/numerics/summation.h"

namespace reticle {

// Rows and reticles follow one another. In the two compact encodings a pixel is a code, which is
// its place in the set's table of values.
enum class Encoding : uint8_t {
  kFloats,  // A float32 for each pixel.
  kBytes,   // A byte for each pixel, and 256 values.
  kBits,    // A bit for each pixel, the lowest first, and 2 values. Rows are padded to 32 bits.
  kSparse,  // Only the pixels that are not 0, and so no rows: see core/model/sparse_index.h.
};

inline constexpr size_t kByteValues = 256;
inline constexpr size_t kBitValues = 2;

// The encoding that has a table of this size.
constexpr Encoding EncodingWith(size_t values) {
  return values == 0            ? Encoding::kFloats
         : values == kBitValues ? Encoding::kBits
                                : Encoding::kBytes;
}

// The bytes that a row of `width` pixels takes.
constexpr int64_t RowBytes(Encoding encoding, int64_t width) {
  if (encoding == Encoding::kBits) return CeilDiv(width, 32) * 4;
  return encoding == Encoding::kBytes ? width : width * int64_t{sizeof(float)};
}

// Describes a table in which code k has the value (k - zero) / n for some whole n, as in integer
// masks and 8-bit images. Computing such a value is several times as fast as looking it up.
struct EvenSteps {
  float zero = 0;
  // 1 / n is step + step_rest. `step` is short enough for its products to be exact, so the value is
  // the same whether or not a processor fuses the multiplication with the addition.
  float step = 0;
  float step_rest = 0;

  bool found() const { return step != 0; }
  float ValueOf(int code) const {
    const float steps = static_cast<float>(code) - zero;
    return steps * step + steps * step_rest;
  }
};

// Steps that give every one of `values` exactly, each from some code, if there are any.
EvenSteps FindEvenSteps(std::span<const float> values);

// Steps that give each of a table's 256 values from its own code, if there are any.
EvenSteps StepsOfTable(std::span<const float> table);

// Writes whole rows of bytes as bits: 0 for each that equals `zero`, and 1 for any other.
void PackBits(std::span<const uint8_t> codes, int32_t width, std::byte* bits, uint8_t zero = 0);

// Writes the values of as many pixels as `pixels` holds, from the start of a compact row.
void DecodeRow(const std::byte* codes, std::span<const float> values, std::span<float> pixels);

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_ENCODING_H_
