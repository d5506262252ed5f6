// How a pixel of each type is read, for both back ends. Every value converts to float64 exactly.
#ifndef RETICLE_CORE_NUMERICS_PIXELS_H_
#define RETICLE_CORE_NUMERICS_PIXELS_H_

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/numerics/host_device.h"
#include "reticle/pixel_type.h"

namespace reticle {

struct Float16 {
  uint16_t bits;
};

// The unsigned integer that is as large as T.
template <typename T>
using BitsFor =
    std::conditional_t<sizeof(T) == 1, uint8_t,
                       std::conditional_t<sizeof(T) == 2, uint16_t,
                                          std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

// Calls `visit` with a zero of the C++ type that `type` names, whatever its byte order.
template <typename Visit>
RETICLE_HOST_DEVICE decltype(auto) WithStoredType(PixelType type, const Visit& visit) {
  switch (LittleEndian(type)) {
    case PixelType::kUint8:
      return visit(uint8_t{});
    case PixelType::kUint16:
      return visit(uint16_t{});
    case PixelType::kFloat32:
      return visit(float{});
    case PixelType::kInt8:
      return visit(int8_t{});
    case PixelType::kInt16:
      return visit(int16_t{});
    case PixelType::kInt32:
      return visit(int32_t{});
    case PixelType::kUint32:
      return visit(uint32_t{});
    case PixelType::kFloat16:
      return visit(Float16{});
    default:
      return visit(double{});
  }
}

template <typename Bits>
RETICLE_HOST_DEVICE Bits SwapBytes(Bits bits) {
  if constexpr (sizeof(Bits) == 1) {
    return bits;
  } else {
    using Half = BitsFor<char[sizeof(Bits) / 2]>;
    constexpr int kShift = 4 * sizeof(Bits);
    return static_cast<Bits>(Bits{SwapBytes(static_cast<Half>(bits))} << kShift |
                             SwapBytes(static_cast<Half>(bits >> kShift)));
  }
}

template <Pixel T>
RETICLE_HOST_DEVICE T ValueOf(T pixel) {
  return pixel;
}

// It has no branch, so a compiler can vectorise it, and no operand that is a denormal float32.
RETICLE_HOST_DEVICE float ValueOf(Float16 pixel) {
  const uint32_t exponent = pixel.bits & 0x7C00U;
  const uint32_t fields = (pixel.bits & 0x7FFFU) << 13;
  const uint32_t rebias = exponent == 0x7C00 ? 255 - 31 : exponent == 0 ? 127 - 14 : 127 - 15;
  // A denormal has been given the leading 1 of the least normal number, which is taken off again.
  const float size =
      std::bit_cast<float>(fields + (rebias << 23)) - (exponent == 0 ? 0x1p-14F : 0.0F);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(size) | (pixel.bits & 0x8000U) << 16);
}

// The value of a pixel of T, from the bits that are stored.
template <typename T>
RETICLE_HOST_DEVICE auto ValueOfBits(BitsFor<T> bits, bool is_big_endian) {
  return ValueOf(std::bit_cast<T>(is_big_endian ? SwapBytes(bits) : bits));
}

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_PIXELS_H_
