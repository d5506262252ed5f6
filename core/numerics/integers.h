// When a radiance may be summed in integers, in any order.
//
// Float64 holds every integer up to 2^53. If the magnitudes of all the products add up to no more
// than that, no sum of some of them is ever rounded, and so every order gives version 1's bits.
#ifndef RETICLE_CORE_NUMERICS_INTEGERS_H_
#define RETICLE_CORE_NUMERICS_INTEGERS_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle {

// `int8_bound` is as in DeviceSet.
constexpr bool SumsAreExact(PixelType frames, int32_t int8_bound, Shape reticle) {
  if (IsFloat(frames) || int8_bound == 0) return false;
  const int magnitude_bits = 8 * PixelBytes(frames) - (IsSigned(frames) ? 1 : 0);
  return reticle.pixels() * int8_bound <= int64_t{1} << (53 - magnitude_bits);
}

// Finds DeviceSet::int8_bound as a set's pixels go by. Once one is no int8, it reads no more.
class Int8Bound {
 public:
  // The pixels are finite.
  void Add(std::span<const float> pixels);
  // `values` is the table of 256 that the codes refer to. Every code from the least that is given
  // to the greatest counts as used.
  void Add(std::span<const uint8_t> codes, std::span<const float> values);

  int32_t bound() const { return bound_; }

 private:
  int32_t bound_ = 1;
};

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_INTEGERS_H_
