// The terms of an adjoint, and the cutting of its images into parts.
#ifndef RETICLE_CORE_PLANNING_TERMS_H_
#define RETICLE_CORE_PLANNING_TERMS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "core/planning/placement.h"

namespace reticle {

// One reticle at a whole offset. Its weight is its sample's times `share`.
struct Term {
  Placement at;
  int32_t sample = 0;
  double share = 1;
};

// The terms in the order of summation: every sample's first neighbour, then every second, and so
// on. Samples that share an offset thus stay together.
std::vector<Term> TermsOf(const PlacedSamples& placed);

// The part of the scene under some `box` of a reticle.
constexpr Rect Under(Placement at, Rect box) {
  return {at.top + box.top, at.left + box.left, box.height, box.width};
}

// Cuts two pixels or more between rows or, if they are one row, between columns. So the pixels of
// each half follow one another in the rectangle's reading order.
constexpr std::array<Rect, 2> Halves(Rect rect) {
  const auto [top, left, height, width] = rect;
  if (height > 1) {
    return {{{top, left, height / 2, width}, {top + height / 2, left, height - height / 2, width}}};
  }
  return {{{top, left, 1, width / 2}, {top, left + width / 2, 1, width - width / 2}}};
}

// How many pixels of `whole` come before the corner of `part`, in reading order.
constexpr int64_t PixelsBefore(Rect part, Rect whole) {
  return int64_t{part.top - whole.top} * whole.width + (part.left - whole.left);
}

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_TERMS_H_
