#ifndef RETICLE_CORE_MODEL_SET_SHAPE_H_
#define RETICLE_CORE_MODEL_SET_SHAPE_H_

#include <cstdint>

#include "core/numerics/encoding.h"
#include "reticle/geometry.h"

namespace reticle {

// The shape of a set of reticles.
struct SetShape {
  Shape reticle;
  int32_t count = 0;

  constexpr int64_t pixels() const { return reticle.pixels() * count; }
  constexpr int64_t bytes(Encoding encoding = Encoding::kFloats) const {
    return RowBytes(encoding, reticle.width) * reticle.height * count;
  }
  friend bool operator==(SetShape, SetShape) = default;
};

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_SET_SHAPE_H_
