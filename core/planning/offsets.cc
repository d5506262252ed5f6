// Rounds offsets, and blends the radiances of a sample's neighbours.
#include "core/planning/offsets.h"

#include <algorithm>
#include <cmath>

#include "core/numerics/summation.h"
#include "util/float_environment.h"

namespace reticle {
namespace {

double Between(double t, double a, double b) { return (1 - t) * a + t * b; }

}  // namespace

double BlendAt(double s, double t, const double* whole, int64_t across, int64_t up) {
  const auto along_row = [&](const double* left) {
    return s == 0 ? *left : Between(s, *left, left[across]);
  };
  const double radiance =
      t == 0 ? along_row(whole) : Between(t, along_row(whole), along_row(whole + up));
  // Adding +0 mends a -0 from products that underflowed.
  return WithCanonicalNan(radiance + 0.0);
}

std::pair<int32_t, double> SplitOffset(double offset) {
  constexpr double kFarOutside = 1 << 23;
  const double near = std::clamp(offset, -kFarOutside, kFarOutside);
  if (const auto whole = static_cast<int32_t>(near); whole == near) return {whole, 0};
  const double rounded = RoundOffset(near);
  const double whole = std::floor(rounded);
  return {static_cast<int32_t>(whole), rounded - whole};
}

double RoundOffset(double offset) {
  // From 2^20 up, every float64 is a multiple of 2^-32. Below that, each step here is exact.
  if (!(std::abs(offset) < 0x1p20)) return offset;
  const double steps = std::abs(offset) * 0x1p32;
  const auto below = static_cast<int64_t>(steps);
  const double rest = steps - static_cast<double>(below);
  const bool up = rest > 0.5 || (rest == 0.5 && below % 2 == 1);
  return std::copysign(static_cast<double>(below + (up ? 1 : 0)) * 0x1p-32, offset);
}

bool AreWhole(std::span<const double> offsets) {
  return std::ranges::all_of(offsets, [](double offset) {
    // It is not rounded first, since a frame's own offset may be added before the rounding.
    return offset == std::trunc(offset) && offset >= INT32_MIN && offset <= INT32_MAX;
  });
}

void BlendNeighbours(std::span<const Blend> blends, std::span<const double> whole,
                     std::span<double> radiances) {
  if (radiances.empty()) return;
  const StandardFloatEnvironment environment;
  const size_t frames = radiances.size() / blends.size();
  double* next = radiances.data();
  for (size_t frame = 0; frame < frames; ++frame) {
    const double* row = &whole[whole.size() / frames * frame];
    for (const Blend& blend : blends) {
      *next++ = BlendAt(blend.s, blend.t, row + blend.first, blend.stride,
                        int64_t{blend.across()} * blend.stride);
    }
  }
}

}  // namespace reticle
