#ifndef RETICLE_INTERPOLATION_H_
#define RETICLE_INTERPOLATION_H_

#include <cstdint>

#include "reticle/geometry.h"

namespace reticle {

// How a template is read between its pixels.
enum class Interpolation {
  kNearest,
  kBilinear,
  kBicubic,
  kArea,  // The mean of enough bilinear points to cover the template.
};

// How to make reticles by rotating and resizing a template.
struct Recipe {
  Shape shape = {};  // The reticles' shape. If it is empty, they have the template's.
  // Reticle k is at (360.0 * k) / count degrees. A count of 0 stores none, for exact angles.
  int32_t count = 100;
  Interpolation interpolation = Interpolation::kArea;
};

}  // namespace reticle

#endif  // RETICLE_INTERPOLATION_H_
