#ifndef RETICLE_ENGINE_JOBS_SESSION_SCENE_H_
#define RETICLE_ENGINE_JOBS_SESSION_SCENE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/planning/stale_cells.h"
#include "engine/allocation.h"
#include "engine/jobs/frame_plan.h"
#include "engine/jobs/scene_watcher.h"

namespace reticle::engine {

// How one frame's scene reaches the device.
struct SceneUpdate {
  DeviceScene scene;
  Edits edits = {};  // To be applied before the scene is read.
  // Where the scene differs from the previous frame's, or nullopt for anywhere. The rectangles are
  // those of `edits`, or else last until the session's next frame.
  std::optional<std::span<const Rect>> changed = {};
};

// One session's scene, as the device sees it. If it has memory on the device, frames edit that.
// Otherwise each frame must be a SceneView, which the device reads where it lies. For one thread at
// a time. It runs ahead of the device: a cell counts as copied once an update holds it.
class SessionScene {
 public:
  // `memory` holds a dark scene, or is empty.
  SessionScene(const OpenRequest& session, Allocation memory, Resources& resources);

  int64_t footprint() const { return memory_.footprint(); }
  // Whether the scene on the device is still all zeros.
  bool is_dark() const { return scene_.pixels != nullptr && !edited_; }

  // Edits must have been checked. Of a view, only what `plan` reads is copied.
  SceneUpdate Update(FrameScene scene, const FramePlan& plan);

  // Takes the next view to differ everywhere, since the last update may not have been run.
  void Invalidate();

 private:
  SceneUpdate FromView(const SceneView& view, const FramePlan& plan);
  // Whether finding the changes in a view is likely to save more than it costs.
  bool WorthSearching(const FramePlan& plan) const;

  const Resources& resources_;
  const Allocation memory_;
  const DeviceScene scene_;
  const SceneLayout layout_;
  bool edited_ = false;

  // These serve only views.
  SceneWatcher watcher_;
  std::optional<StaleCells> stale_;  // Of the device's memory, if there is any.
  std::vector<double> aligned_;      // A copy of a view that is not aligned for its type.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_SESSION_SCENE_H_
