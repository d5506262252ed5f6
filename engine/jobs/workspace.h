#ifndef RETICLE_ENGINE_JOBS_WORKSPACE_H_
#define RETICLE_ENGINE_JOBS_WORKSPACE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/model/messages.h"
#include "engine/jobs/canvas.h"
#include "engine/jobs/job.h"
#include "engine/jobs/kept_sums.h"
#include "engine/resources.h"
#include "engine/sets/attacher.h"

namespace reticle::engine {

// What one session holds, and what each request does to it. For one thread at a time. An error from
// any call ends the session; a failure that does not is in the reply. Destroying it may block.
class Workspace {
 public:
  struct Outcome {
    std::optional<Reply> reply;
    bool again = false;  // It is not finished: repeat the request once `wake` has been called.
  };

  // Where the frames' pixels come from, which decides what memory the session needs.
  enum class Source {
    kNetwork,  // They wait in host memory, and are then copied into a scene on the device.
    kCaller,   // They are read where they lie, and copied only if the device cannot reach them.
  };

  Workspace(Resources& resources, std::string tenant, Source source, std::function<void()> wake);

  // Any request but a Frame. May block. No job of this workspace may be running or waiting to.
  absl::StatusOr<Outcome> Handle(const Request& request);

  // Drops an Attach that is not finished, in place of repeating it or sending its pixels.
  void AbandonAttach() { attacher_.reset(); }

  // Whether the request to be repeated is making reticles.
  bool building() const { return attacher_ && attacher_->building(); }

  // Whether it waits for the pixels of a set.
  bool uploading() { return attacher_ && attacher_->upload() != nullptr; }

  // Whether ProvideCanvas must be called before this frame is prepared.
  bool NeedsCanvas(const Frame& frame) const { return opened_ && !canvas_ && frame.needs_layers(); }
  // May block. If it fails and the frame is prepared all the same, the error is in its answer.
  absl::Status ProvideCanvas();

  // Never blocks. Bad samples, layers or a bad stack are an error in the job's answer. If the frame
  // holds a SceneView, the job has no edits and no drawing: the caller gets the pixels to it, and
  // makes the next two calls. The job's result goes to its answer, unless `result` is given, which
  // then has room for it all.
  absl::StatusOr<Job> Prepare(Frame frame, double* result = nullptr);

  // Where the scene has changed since the last frame. With nullopt, anywhere.
  void NoteChanges(std::optional<std::span<const Rect>> changed);
  // Plans the drawing of the job's layers over `scene`, in slices of `work` multiplications.
  void PlanDrawing(Job& job, DeviceScene scene, int64_t work);

  // Takes what the next frame can use from a job that has ended.
  void Recycle(Job& job) {
    if (canvas_ && job.drawing) canvas_->Recycle(std::move(job.drawing));
  }

  // Whether the device has a scene of its own, which edits reach.
  bool holds_scene() const { return scene_.memory() != nullptr; }

  // It belongs to whoever is running this workspace's jobs.
  KeptSums& kept_sums() { return kept_sums_; }

  // Fills in the label, the scene and the number of sets.
  void Describe(SessionInfo& info) const;

  // The host memory reserved for its frames, which they may use without asking.
  int64_t allowance() const { return Budget::AmountOf(allowance_); }

 private:
  absl::StatusOr<Outcome> Do(const OpenRequest& request);
  absl::StatusOr<Outcome> Do(const AttachRequest& request);
  absl::StatusOr<Outcome> Do(const ChunkRequest& request);
  absl::StatusOr<Outcome> Do(const ReleaseRequest& request);
  static absl::StatusOr<Outcome> Do(const Frame& frame);

  absl::Status CheckOpen() const;
  absl::StatusOr<uint32_t> ChooseNumerics(uint32_t asked) const;
  // Also spells out the rectangle of a whole scene.
  absl::Status CheckEdits(Edits& edits) const;
  absl::Status CheckStack(const StackPixels& stack, int64_t samples) const;
  absl::Status CheckRows(RowRange rows) const;
  // Fills in all of the job that says what to compute, or else none of it.
  absl::Status Place(const Frame& frame, Job& job) const;
  absl::Status Place(const SampleList& samples, Job& job) const;
  void MakeRoomForResult(Job& job, int64_t size, double* result) const;
  Outcome ContinueAttach();
  // Of the scene, the canvas and the sets.
  int64_t DeviceBytes() const;
  // Fails the device for every session if `status` means that the device is broken.
  absl::Status FromDevice(absl::Status status) const;

  Resources& resources_;
  const Limits& limits_;
  const std::string tenant_;
  const Source source_;
  const std::function<void()> wake_;

  std::optional<OpenRequest> opened_;
  Budget::Reservation allowance_;
  Allocation scene_;
  bool edited_ = false;           // Otherwise the scene is still dark.
  std::optional<Canvas> canvas_;  // From the first frame that needs one.
  absl::Status no_canvas_;        // Why the last ProvideCanvas failed.
  std::map<uint32_t, AttachedSet> sets_;
  std::optional<Attacher> attacher_;
  KeptSums kept_sums_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_WORKSPACE_H_
