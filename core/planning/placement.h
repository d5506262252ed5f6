// Checks the samples that a client asks for, and finds the pixels that each of them reads.
#ifndef RETICLE_CORE_PLANNING_PLACEMENT_H_
#define RETICLE_CORE_PLANNING_PLACEMENT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model/frame.h"
#include "core/model/set_shape.h"
#include "core/model/sparse_index.h"
#include "core/planning/offsets.h"
#include "core/planning/shift.h"
#include "reticle/geometry.h"
#include "reticle/limits.h"

namespace reticle {

// One checked sample at a whole offset: a reticle, and the scene pixel under its top left corner.
struct Placement {
  int32_t reticle = 0;
  int32_t top = 0;
  int32_t left = 0;

  friend bool operator==(Placement, Placement) = default;
};

// The pixels that a rectangle covers as it is moved down and right by each point of `moves`.
constexpr Rect Swept(Rect rect, Rect moves) {
  return {rect.top + moves.top, rect.left + moves.left, rect.height + moves.height - 1,
          rect.width + moves.width - 1};
}

// The first row or column of an image that is centred on a scene. The shift rounds down, where a
// division would round towards zero.
constexpr int32_t CentredAt(int32_t scene_side, int32_t side) { return (scene_side - side) >> 1; }

struct PlacedSamples {
  std::vector<Placement> placements;
  std::vector<double> degrees;  // For each placement, if the samples are at angles.
  // One for each sample, if any lies between pixels. Otherwise the placements are the samples.
  std::vector<Blend> blends;

  int64_t samples() const { return blends.empty() ? std::ssize(placements) : std::ssize(blends); }
};

// Checks and places every sample; an error names the first bad one. With Edge::kZero a window may
// leave the scene, and one far outside is moved to just outside, so sums of coordinates are safe.
// A sample's neighbours stand together, and so can share a read of the reticle.
absl::StatusOr<PlacedSamples> PlaceSamples(const SampleList& samples, const SetOutline& outline,
                                           Shape scene, Edge edge, const Limits& limits);

// Reorders the neighbours for a stack: a run of samples at one offset becomes a run, and so a
// product, for each neighbour. The samples must not be at angles.
void GroupByOffset(PlacedSamples& placed);

// Whether the first four are a square: one reticle at the offsets around a point, in Blend's order.
constexpr bool StartsWithSquare(std::span<const Placement> at) {
  if (at.size() < kMostNeighbours) return false;
  const auto [reticle, top, left] = at[0];
  return at[1] == Placement{reticle, top, left + 1} && at[2] == Placement{reticle, top - 1, left} &&
         at[3] == Placement{reticle, top - 1, left + 1};
}

// How many of the angles, from the first and up to kMostNeighbours, are the same. Such samples can
// share one resampling of the template.
size_t CountAtFirstAngle(std::span<const double> degrees);

// The parts of the scene that the placements read, without consecutive repeats. They may reach
// outside the scene. If the set has an index, they leave out most of what is under a 0, wherever
// one more window saves `window_cost` pixels.
std::vector<Rect> WindowsOf(std::span<const Placement> placements, const SetOutline& set,
                            int64_t window_cost = kTilePixels);

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_PLACEMENT_H_
