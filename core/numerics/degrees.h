// Sine and cosine with the same bits on every machine, which no maths library promises.
// docs/templates.md defines them, so no operation here may be reordered or fused.
#ifndef RETICLE_CORE_NUMERICS_DEGREES_H_
#define RETICLE_CORE_NUMERICS_DEGREES_H_

#include <cstdint>
#include <numbers>

#include "core/numerics/host_device.h"

namespace reticle {

// The angle of reticle `index` in a set of `count`, in degrees.
RETICLE_HOST_DEVICE double AngleOf(int32_t index, int32_t count) { return (360.0 * index) / count; }

struct SinCos {
  double sin;
  double cos;
};

// Returns `degrees`, which is finite and not negative, modulo 360. This is long division in binary,
// in which each subtraction is of numbers within a factor of two, and so exact.
RETICLE_HOST_DEVICE double WithinOneTurn(double degrees) {
  double turns = 360;
  while (turns < 0x1p1023 && 2 * turns <= degrees) turns *= 2;
  while (turns >= 360) {
    if (degrees >= turns) degrees -= turns;
    turns /= 2;
  }
  return degrees;
}

// Sums Taylor series, for 0 to 45 degrees. The first terms left out are under 1e-19.
RETICLE_HOST_DEVICE SinCos SinCosInOctant(double degrees) {
  // At 45 degrees the two series would err by different amounts, and the octants would not meet.
  if (degrees == 45) return {std::numbers::sqrt2 / 2, std::numbers::sqrt2 / 2};
  const double x = degrees * (std::numbers::pi / 180);
  const double square = x * x;
  SinCos series{1, 1};
  for (int k = 18; k > 0; k -= 2) {
    series.sin = 1 - square * (1.0 / (k * (k + 1))) * series.sin;
    series.cos = 1 - square * (1.0 / (k * (k - 1))) * series.cos;
  }
  return {x * series.sin, series.cos};
}

// Takes any finite angle, and is exact at multiples of 90 degrees.
RETICLE_HOST_DEVICE SinCos SinCosOfDegrees(double degrees) {
  const double turn = WithinOneTurn(degrees < 0 ? -degrees : degrees);
  const double half = turn > 180 ? 360 - turn : turn;
  const double quarter = half > 90 ? 180 - half : half;
  const SinCos octant = SinCosInOctant(quarter > 45 ? 90 - quarter : quarter);
  const double sin = quarter > 45 ? octant.cos : octant.sin;
  const double cos = quarter > 45 ? octant.sin : octant.cos;
  return {(turn > 180) != (degrees < 0) ? -sin : sin, half > 90 ? -cos : cos};
}

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_DEGREES_H_
