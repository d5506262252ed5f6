#ifndef RETICLE_ENGINE_JOB_H_
#define RETICLE_ENGINE_JOB_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/backend.h"
#include "core/messages.h"
#include "core/resampling.h"
#include "core/summation.h"

namespace reticle::engine {

// One checked frame, with device addresses in place of names. The scene and the set must stay until
// it has run.
struct Job {
  DeviceScene scene;
  Edits edits;
  DeviceSet set;
  std::vector<Placement> placements;
  std::optional<Resampling> resampling;  // Only for samples at the angles below.
  std::vector<double> degrees;
  Answer answer;  // With room for the radiances. Whoever runs the job adds those and the timings.

  // These two point into the job.
  Edit edit() const { return {scene, edits.rects, &edits.pixels}; }
  Scan scan() {
    return {scene, set, placements, answer.radiances, resampling ? &*resampling : nullptr, degrees};
  }

  // In multiplications. A tile counts as full, since a partial one takes about as long.
  int64_t WorkPerSample() const {
    return int64_t{TileCount(set.shape.reticle)} * kTileRows * kTileColumns *
           (resampling ? CostPerPixel(*resampling) : 1);
  }
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOB_H_
