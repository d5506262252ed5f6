#include "core/numerics/integers.h"

#include <bit>

#include "util/float_environment.h"

namespace reticle {
namespace {

// Passes `add` runs of a fixed length, which a compiler vectorises, while it returns true.
template <typename T>
void InRuns(std::span<const T> items, const auto& add) {
  constexpr size_t kRun = 1024;
  for (; items.size() >= kRun; items = items.subspan(kRun)) {
    if (!add(items.template first<kRun>())) return;
  }
  if (!items.empty()) add(items);
}

}  // namespace

void Int8Bound::Add(std::span<const float> pixels) {
  // Adding this leaves an int8 plus 128 in the lowest byte of the sum's bits, and no other change.
  constexpr float kShift = 0x1.8p23F + 128;
  if (bound_ == 0) return;
  const StandardFloatEnvironment environment;
  InRuns(pixels, [&](auto run) {
    uint32_t faults = 0;
    int32_t bound = bound_;
    for (const float pixel : run) {
      const float shifted = pixel + kShift;
      const uint32_t biased = std::bit_cast<uint32_t>(shifted) ^ std::bit_cast<uint32_t>(0x1.8p23F);
      faults |= biased >> 8 | (shifted - kShift != pixel ? 1U : 0U);
      bound = std::max(bound, std::abs(static_cast<int32_t>(biased & 0xFF) - 128));
    }
    bound_ = faults == 0 ? bound : 0;
    return bound_ != 0;
  });
}

void Int8Bound::Add(std::span<const uint8_t> codes, std::span<const float> values) {
  if (bound_ == 0 || codes.empty()) return;
  uint8_t least = UINT8_MAX;
  uint8_t greatest = 0;
  InRuns(codes, [&](auto run) {
    uint8_t low = least;
    uint8_t high = greatest;
    for (const uint8_t code : run) {
      low = code < low ? code : low;
      high = code > high ? code : high;
    }
    least = low;
    greatest = high;
    return true;
  });
  Add(values.subspan(least, greatest - least + 1));
}

}  // namespace reticle
