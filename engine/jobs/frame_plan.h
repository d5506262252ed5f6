#ifndef RETICLE_ENGINE_JOBS_FRAME_PLAN_H_
#define RETICLE_ENGINE_JOBS_FRAME_PLAN_H_

#include <cstdint>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/jobs/adjoint_slicer.h"
#include "engine/jobs/slicers.h"
#include "engine/sets/session_sets.h"

namespace reticle::engine {

// A frame's operation and layers, checked, and placed on the session's scene and sets.
struct FramePlan {
  std::variant<EditOnly, FrameSlicer, ComposedRows, StackSlicer, AdjointSlicer> operation;
  std::vector<PlacedLayer> layers = {};
  int64_t answer_size = 0;
  int64_t scene_count = 1;

  // An error names what is wrong with the frame. `session` is the request that opened its session.
  static absl::StatusOr<FramePlan> Of(const Frame& frame, const OpenRequest& session,
                                      const SessionSets& sets, const Resources& resources,
                                      SliceSizes sizes);

  // Returns null unless the operation has samples.
  const Sampling* sampling() const;
  bool composes() const { return std::holds_alternative<ComposedRows>(operation); }
  bool reads_scene() const {
    return answer_size > 0 && (composes() || std::holds_alternative<FrameSlicer>(operation));
  }
  // The parts of the scene that the operation reads, if it reads_scene.
  std::vector<Rect> Windows(Shape scene) const;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_FRAME_PLAN_H_
