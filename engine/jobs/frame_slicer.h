#ifndef RETICLE_ENGINE_JOBS_FRAME_SLICER_H_
#define RETICLE_ENGINE_JOBS_FRAME_SLICER_H_

#include <cstdint>

#include "core/backend.h"
#include "engine/jobs/job.h"

namespace reticle::engine {

// Cuts a frame's samples into slices of bounded work. The neighbours of a sample stay together.
class FrameSlicer {
 public:
  struct Slice {
    Scan scan;
    int64_t work;  // In multiplications.
  };

  // The job must outlive the slices. A sample of more than `most_work` goes in parts, if it can.
  FrameSlicer(Job& job, int64_t most_work, const BackendInfo& backend)
      : job_(job), parts_(job.PartsPerSample(most_work, backend)) {}

  bool done() const { return placed_ == std::ssize(job_.placements); }

  // About `work` multiplications' worth, in a multiple of `group` placements where it can be.
  Slice Next(int64_t work, int64_t group = 1);

 private:
  Job& job_;
  const int64_t parts_;  // Of each sample.
  int64_t placed_ = 0;   // How many placements are finished.
  int64_t part_ = 0;     // The next one of the next sample.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_FRAME_SLICER_H_
