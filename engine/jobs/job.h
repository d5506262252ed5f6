#ifndef RETICLE_ENGINE_JOBS_JOB_H_
#define RETICLE_ENGINE_JOBS_JOB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/backend.h"
#include "core/model/messages.h"
#include "engine/jobs/canvas.h"
#include "engine/jobs/frame_plan.h"
#include "engine/jobs/kept_sums.h"
#include "engine/jobs/session_scene.h"
#include "engine/observer.h"

namespace reticle::engine {

class JobBatch;

// One frame, stack or adjoint, ready to run. It runs in steps of bounded work, each in a JobBatch,
// and has its answer once the batch with its last step has run. A frame that was refused is a job
// too, since its edits must still be applied. The session's Workspace must outlive it.
class Job {
 public:
  // The radiances go to `result`, which has room for them all, or if that is null to `answer`.
  // Those that the host has to finish reach a GPU only after the last step.
  Job(Answer answer, FramePlan plan, SceneUpdate scene, CanvasUpdate canvas, KeptSums& kept_sums,
      int64_t layer_count, Destination result);

  // Adds the next step to `batch`, and returns whether it is the last. A frame's step is about
  // `work` multiplications, or one slice of its drawing if that is more; a stack's or an
  // adjoint's is one slice. The job must not move until the batch has run.
  bool Step(int64_t work, JobBatch& batch);

  // Whether a job that has yet to start is one step of no more than `work`.
  bool FitsIn(int64_t work) const;
  // Whether its first step cannot share a batch with an earlier job of its session. A batch's edits
  // and drawings all precede its scans, and a canvas is read back only after the batch.
  bool must_start_turn() const;

  // The pixels or weights that it brings, and the pixels of images that it takes back.
  int64_t pixel_bytes() const;
  int64_t image_bytes() const {
    return plan_.composes() || adjoint() != nullptr ? result_bytes() : 0;
  }
  int64_t result_bytes() const { return static_cast<int64_t>(result_.size_bytes()); }
  // The host memory that it holds besides its pixels and its result.
  int64_t table_bytes() const;

  Answer& answer() { return answer_; }
  int64_t frames() const { return plan_.scene_count; }
  WorkDone work_done() const;  // For the metrics.
  int64_t kept_tiles() const { return kept_tiles_; }

  // These two are for a job that has ended. The first frees the pixels that it brought.
  void DropInputs();
  std::unique_ptr<DrawingSlicer> TakeDrawing() { return std::move(canvas_.drawing); }

 private:
  friend class JobBatch;

  const AdjointSlicer* adjoint() const { return std::get_if<AdjointSlicer>(&plan_.operation); }
  int64_t rows() const;  // Of sums.
  bool has_drawing_left() const { return canvas_.drawing && !canvas_.drawing->done(); }
  std::span<double> sums() { return unblended_.empty() ? result_ : std::span(unblended_); }
  // Makes what it can of the result after a step has run, and before the canvas is drawn on again.
  // May block.
  absl::Status EndStep(bool last, Backend& backend);
  absl::Status FinishOnHost(bool last, Backend& backend);

  Answer answer_;
  FramePlan plan_;
  SceneUpdate scene_;
  CanvasUpdate canvas_;
  KeptSums* kept_sums_;
  int64_t layer_count_;

  std::span<double> result_;
  bool writes_to_gpu_ = false;     // Whether result_ is in the GPU's memory.
  double* gpu_copy_ = nullptr;     // If not, where it is to be copied there, if anywhere.
  std::vector<double> unblended_;  // The sums, if any sample lies between pixels.
  bool started_ = false;
  int64_t kept_tiles_ = 0;  // How many tiles were not summed because their sums were kept.
};

// Steps of jobs, from one session or many, that a lane runs together. Job::Step fills it, which is
// quick, so that a scheduler can do so under its lock. Whatever may block is left to Run.
class JobBatch {
 public:
  int size() const { return static_cast<int>(steps_.size()); }
  // Whether it has a slice of a stack or of an adjoint.
  bool has_parts() const { return !stacks_.empty() || !back_projections_.empty(); }
  int64_t work() const { return work_; }
  // How much the lane will copy to and from the device.
  int64_t bytes() const { return bytes_; }

  // Runs the steps, and finishes each job whose last step is among them. An error is the device's.
  absl::Status Run(Lane& lane, Backend& backend);

  // Makes it empty, and keeps its memory for the next batch.
  void Clear();

 private:
  friend class Job;

  struct Step {
    Job* job;
    bool first;
    bool last = false;
    bool draws = false;
    std::optional<size_t> scan = {};   // Its place in scans_.
    std::optional<size_t> stack = {};  // Its place in stacks_.
    std::optional<size_t> back_projection = {};
  };

  absl::Status RunWithShortcuts(Lane& lane);

  std::vector<Step> steps_;
  std::vector<Edit> edits_;
  std::vector<Drawing> drawings_;
  std::vector<Scan> scans_;
  std::vector<StackScan> stacks_;
  std::vector<BackProjection> back_projections_;
  int64_t work_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_JOB_H_
