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
  GpuPixels from_gpu = {};  // In place of edits: the whole scene.
};

// One session's scene, as the device sees it. The device reads a SceneView where it lies, if it
// can, and any other frame edits a copy. For one thread at a time. It runs ahead of the device: a
// cell counts as copied once an update holds it.
class SessionScene {
 public:
  // `memory` holds a dark scene. It may be empty if the device is the host and every frame is a
  // view; the first to need a copy then allocates one.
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
  bool CanBeReadInPlace(const SceneView& view, PixelType type, const FramePlan& plan) const;
  // Whether finding the changes in a view is likely to save more than it costs.
  bool WorthSearching(const FramePlan& plan) const;

  Resources& resources_;
  const Allocation memory_;
  const PixelType sessions_type_;
  DeviceScene scene_;
  bool edited_ = false;

  // These serve only views.
  std::optional<SceneWatcher> watcher_;  // For the type of the latest view.
  std::optional<StaleCells> stale_;      // Of the copy, once a view has needed that.
  std::vector<double> own_memory_;       // In place of memory_.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_SESSION_SCENE_H_
