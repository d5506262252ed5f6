// Frames of a stack that each have an offset of their own.
//
// The samples are placed once, at the whole parts of their offsets. A back end then sees each frame
// as one or more views, which move all those placements by whole pixels. A frame whose sums of
// offsets are whole has one view, and so the stack is still a product. Any other has more,
// usually four, from which the back end blends each sample's neighbours.
#ifndef RETICLE_CORE_PLANNING_FRAME_OFFSETS_H_
#define RETICLE_CORE_PLANNING_FRAME_OFFSETS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model/frame.h"
#include "core/numerics/blending.h"
#include "core/planning/placement.h"
#include "reticle/limits.h"

namespace reticle {

inline constexpr double kMaxFrameOffset = 1 << 20;
inline constexpr int kMostViews = 16;

// The samples with a frame's offset added to their own, as that frame would be sent alone.
SampleList WithFrameOffset(SampleList samples, SubpixelOffset offset);

class FrameOffsets {
 public:
  // Checks the samples, but not that they stay in the scene. The set's index must outlive it.
  static absl::StatusOr<FrameOffsets> For(const SampleList& samples, const SetOutline& set,
                                          Shape scene, Edge edge, const Limits& limits);

  // There is a placement for each sample. It may be far outside the scene.
  const PlacedSamples& placed() const { return placed_; }

  // An error names the first bad frame, counting from `first_frame`. The functions that follow take
  // only offsets that have passed.
  absl::Status Check(std::span<const SubpixelOffset> offsets, int64_t first_frame) const;

  std::vector<FrameViews> ViewsOf(std::span<const SubpixelOffset> offsets) const;

  // The samples' own offsets, as a ViewBlend takes them.
  std::vector<SubpixelOffset> SampleOffsets() const;

 private:
  FrameOffsets(const SetOutline& set, Shape scene, Edge edge)
      : set_(set), scene_(scene), edge_(edge) {}

  Rect ShiftsOf(SubpixelOffset offset) const;

  SetOutline set_;
  Shape scene_;
  Edge edge_;
  SampleList samples_;  // With a dx and a dy for each.
  PlacedSamples placed_;
  Rect reach_;  // Around what must stay in the scene, of every placement.

  // A sample's offset along one axis, and the whole pixels at which it is placed.
  struct Along {
    double offset;
    int32_t whole;

    friend bool operator==(Along, Along) = default;
  };
  // These have no consecutive repeats.
  std::vector<Along> xs_;
  std::vector<Along> ys_;
};

// Blends the sums of the frames' views, which have a row for each, into a row of `radiances` for
// each frame. Those are `pitch` apart.
void BlendViews(std::span<const FrameViews> frames, std::span<const SubpixelOffset> samples,
                const double* sums, double* radiances, int64_t pitch);

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_FRAME_OFFSETS_H_
