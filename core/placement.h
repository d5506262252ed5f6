// From the samples that a client asks for to the pixels that they read.
#ifndef RETICLE_CORE_PLACEMENT_H_
#define RETICLE_CORE_PLACEMENT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/encoding.h"
#include "core/frame.h"
#include "reticle/geometry.h"
#include "reticle/limits.h"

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

// One checked sample: a reticle, and the scene pixel under its top left corner.
struct Placement {
  int32_t reticle = 0;
  int32_t top = 0;
  int32_t left = 0;

  friend bool operator==(Placement, Placement) = default;
};

// Checks and places every sample; an error names the first bad one. With Edge::kZero a window may
// leave the scene, and one far outside is moved to just outside, so sums of coordinates are safe.
absl::StatusOr<std::vector<Placement>> PlaceSamples(const SampleList& samples, SetShape set,
                                                    Shape scene, Edge edge, const Limits& limits);

// The parts of the scene that the placements read, without consecutive repeats. They may reach
// outside the scene.
std::vector<Rect> WindowsOf(std::span<const Placement> placements, Shape reticle);

}  // namespace reticle

#endif  // RETICLE_CORE_PLACEMENT_H_
