#include "core/planning/offsets.h"

#include <algorithm>
#include <cmath>

#include "util/float_environment.h"

namespace reticle {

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
