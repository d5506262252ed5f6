#ifndef RETICLE_ENGINE_JOBS_WORKSPACE_H_
#define RETICLE_ENGINE_JOBS_WORKSPACE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/model/messages.h"
#include "engine/jobs/job.h"
#include "engine/sets/session_sets.h"

namespace reticle::engine {

// All that one open session holds on the device: its scene, canvas, sets and kept sums. It turns
// the session's frames into jobs. For one thread at a time. Only Prepare, Recycle and the const
// functions may be called while a job is waiting or running, and only they never block.
class Workspace {
 public:
  // `request` has passed Resources::CheckOpen. With `copies_scene`, the scene has memory on the
  // device, as frames of Edits need. `wake` is for SessionSets.
  static absl::StatusOr<std::unique_ptr<Workspace>> Create(Resources& resources,
                                                           const std::string& tenant,
                                                           const OpenRequest& request,
                                                           bool copies_scene,
                                                           std::function<void()> wake);

  // Of the request that opened the session, all but its features and heartbeat.
  const OpenRequest& opened() const { return opened_; }
  // Fills in the label, the scene and the number of sets.
  void Describe(SessionInfo& info) const;
  // About the most host memory that its sets and its canvas keep between frames.
  int64_t host_bytes() const;

  // Attach and release sets through the two functions that follow, and do the rest through sets().
  SessionSets& sets() { return sets_; }
  absl::StatusOr<Outcome> Attach(const AttachRequest& request);
  void Release(uint32_t set_id);

  // Whether ProvideCanvas must be called before this frame is prepared.
  bool NeedsCanvas(const Frame& frame) const { return !canvas_ && frame.needs_canvas(); }
  // If this fails and the frame is prepared all the same, the frame's answer has the error.
  absl::Status ProvideCanvas();

  // About the most host memory that this frame's job would take, apart from its pixels. It looks
  // only at the lengths of the frame's lists, which need not have been checked.
  int64_t EstimateJobBytes(const Frame& frame) const;

  // A frame's edits must have passed CheckEdits. Anything else that is wrong with it is an error in
  // the job's answer. Jobs must run in the order in which they were prepared. `result` is for Job.
  Job Prepare(Frame frame, SliceSizes sizes, Destination result = {});

  // Keeps what the next job can use of one that has ended.
  void Recycle(Job& job);

  // Call this if a job is dropped before its end, since what it was to copy, draw and sum already
  // counts as done. The next frame must be a SceneView, or have no scene.
  void Invalidate();

 private:
  Workspace(Resources& resources, const std::string& tenant, const OpenRequest& request,
            Allocation scene, std::function<void()> wake);

  CanvasUpdate PlanDrawing(FramePlan& plan, DeviceScene scene, int64_t work);

  Resources& resources_;
  const std::string tenant_;
  const OpenRequest opened_;
  SessionScene scene_;
  std::optional<Canvas> canvas_;  // From the first frame that needs one.
  absl::Status no_canvas_;        // Why the last ProvideCanvas failed.
  SessionSets sets_;
  KeptSums kept_sums_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_WORKSPACE_H_
