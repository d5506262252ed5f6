// Which parts of a stack's frames are worth sending to a node or a GPU, if not all.
#ifndef RETICLE_CORE_PLANNING_PARTIAL_FRAMES_H_
#define RETICLE_CORE_PLANNING_PARTIAL_FRAMES_H_

#include <cstddef>
#include <span>
#include <vector>

#include "core/model/frame.h"
#include "core/model/scene_layout.h"
#include "core/planning/frame_offsets.h"

namespace reticle {

// The parts of its frames that a stack reads, under these placements and any `frames`' views.
std::vector<Rect> StackWindows(std::span<const Placement> placements, const SetOutline& set,
                               std::span<const FrameViews> frames);

// Runs, in order, that have every pixel of the scene under the windows. There are none if sending
// whole frames is about as quick. A frame has at most kMaxStackFrameBytes.
std::vector<PixelRun> RunsWorthSending(std::span<const Rect> windows, SceneLayout scene);

// Copies those parts of one frame, one after another.
void PackRuns(const std::byte* frame, std::span<const PixelRun> runs, int pixel_bytes,
              std::byte* to);

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_PARTIAL_FRAMES_H_
