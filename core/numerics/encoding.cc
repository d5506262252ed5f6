// Finds tables whose values are evenly spaced, and packs and decodes compact rows.
#include "core/numerics/encoding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "util/float_environment.h"

namespace reticle {

EvenSteps FindEvenSteps(std::span<const float> values) {
  constexpr int kLastCode = kByteValues - 1;
  // Clearing these bits leaves a step with 16, whose product with an 8-bit code fits a float's 24.
  constexpr uint32_t kLowBits = 0xFF;
  const StandardFloatEnvironment environment;
  const auto [least, greatest] = std::ranges::minmax(values);
  for (int n = 1; n <= static_cast<int>(kByteValues); ++n) {
    const double zero = std::round(-std::min<double>(least, 0) * n);
    if (zero + std::round(std::max<double>(greatest, 0) * n) > kLastCode) break;
    const auto step =
        std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(1.0 / n)) & ~kLowBits);
    const EvenSteps steps{static_cast<float>(zero), step, static_cast<float>(1.0 / n - step)};
    const auto is_a_step = [&](double value) {
      return steps.ValueOf(static_cast<int>(zero + std::round(value * n))) == value;
    };
    if (std::ranges::all_of(values, is_a_step)) return steps;
  }
  return {};
}

EvenSteps StepsOfTable(std::span<const float> table) {
  const EvenSteps steps = FindEvenSteps(table);
  const StandardFloatEnvironment environment;
  for (int code = 0; code < std::ssize(table); ++code) {
    if (steps.ValueOf(code) != table[code]) return {};
  }
  return steps;
}

void PackBits(std::span<const uint8_t> codes, int32_t width, std::byte* bits, uint8_t zero) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  constexpr uint64_t kLowSevens = 0x7F * kOnes;
  // Multiplying by this moves the lowest bit of each of eight bytes into the highest byte.
  constexpr uint64_t kGather = 0x0102040810204080;
  const int64_t row_bytes = RowBytes(Encoding::kBits, width);
  for (; !codes.empty(); codes = codes.subspan(width), bits += row_bytes) {
    std::memset(bits, 0, row_bytes);
    int32_t column = 0;
    for (; column + 8 <= width; column += 8) {
      uint64_t eight = 0;
      std::memcpy(&eight, &codes[column], sizeof(eight));
      eight ^= zero * kOnes;
      // Adding 0x7F carries into a byte's top bit if any of its other bits is set.
      eight = (eight | ((eight & kLowSevens) + kLowSevens)) >> 7 & kOnes;
      bits[column / 8] = static_cast<std::byte>(eight * kGather >> 56);
    }
    for (; column < width; ++column) {
      if (codes[column] != zero) bits[column / 8] |= std::byte{1} << column % 8;
    }
  }
}

void DecodeRow(const std::byte* codes, std::span<const float> values, std::span<float> pixels) {
  if (EncodingWith(values.size()) == Encoding::kBytes) {
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = values[static_cast<size_t>(codes[i])];
    return;
  }
  for (size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] = values[static_cast<size_t>(codes[i / 8]) >> i % 8 & 1];
  }
}

}  // namespace reticle
