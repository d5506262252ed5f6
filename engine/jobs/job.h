#ifndef RETICLE_ENGINE_JOBS_JOB_H_
#define RETICLE_ENGINE_JOBS_JOB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/backend.h"
#include "core/model/messages.h"
#include "core/numerics/resampling.h"
#include "core/numerics/summation.h"
#include "core/planning/drawing_slicer.h"
#include "engine/jobs/kept_sums.h"
#include "engine/sets/widened_set.h"

namespace reticle::engine {

// One checked frame or stack, with device addresses in place of names. The scene, the canvas and
// the sets must stay until it has run.
struct Job {
  DeviceScene scene;
  Edits edits;
  std::optional<StackPixels> stack;  // If there is one, the scene gives only a shape and a type.
  uint32_t set_id = 0;
  DeviceSet set;
  std::vector<Placement> placements;
  std::optional<Resampling> resampling;  // Only for samples at the angles below.
  std::vector<double> degrees;
  std::vector<Blend> blends;      // As in PlacedSamples.
  KeptSums* kept_sums = nullptr;  // The session's.
  WidenedSet* widened = nullptr;  // The set's, if it has one.

  std::vector<PlacedLayer> layers;  // Until Workspace::PlanDrawing takes them.
  std::optional<RowRange> compose;
  // That call sets these. With a canvas, the samples read it in place of the scene, once the
  // drawing is done.
  std::vector<Rect> changed_by_layers;  // Since the session's last frame with a result.
  std::optional<DeviceScene> canvas;
  std::unique_ptr<DrawingSlicer> drawing;

  // Whoever runs the job fills in the radiances, the timings and kept_tiles, and then calls Finish.
  Answer answer;
  std::span<double> result;  // The answer's radiances, or the caller's own memory.
  // One for each placement of each frame. They are the result itself, unless there are blends.
  std::span<double> radiances;
  std::vector<double> unblended;
  int64_t layer_count = 0;
  // Over all the samples and frames: the tiles that are all 0, and those whose sums were kept.
  int64_t zero_tiles = 0;
  int64_t kept_tiles = 0;

  SamplePart::Carry carry;

  int64_t frames() const { return stack ? stack->frames : 1; }

  int64_t pixel_bytes() const { return (stack ? stack->pixels : edits.pixels).size(); }

  // The host memory that it holds besides its pixels and its answer.
  int64_t table_bytes() const;

  // Whether it must come before all the scans of its batch, or else would show in an earlier frame.
  bool changes_scene() const {
    return !edits.rects.empty() || !changed_by_layers.empty() || (drawing && !drawing->done());
  }

  // The parts of the scene that it reads.
  std::vector<Rect> Windows() const;

  // These two point into the job.
  Edit edit() const { return {scene, edits.rects, &edits.pixels}; }
  Scan scan() const {
    return {canvas.value_or(scene),
            set,
            placements,
            radiances,
            resampling ? &*resampling : nullptr,
            degrees};
  }

  // Gives a slice of its scan the shortcuts that pay, for the batch that is about to run. Hold the
  // result until that has ended, and then call kept_sums->EndBatch.
  DeviceMemory PlanShortcuts(Scan& slice) {
    kept_tiles += kept_sums->Plan(set_id, slice);
    return widened != nullptr ? widened->Use(slice) : nullptr;
  }

  // Of one placement, in multiplications.
  int64_t WorkPerSample() const;

  // How many parts each sample runs in, for one to take no more than about `work` multiplications.
  int64_t PartsPerSample(int64_t work, const BackendInfo& backend) const;

  // One of a sample's `parts`, or nothing if it runs whole.
  std::optional<SamplePart> Part(int64_t index, int64_t parts);

  // Makes the result, once every slice has run and before the canvas is drawn on again. May block.
  absl::Status Finish(Backend& backend);
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_JOB_H_
