#ifndef RETICLE_ENGINE_JOBS_STACK_SLICER_H_
#define RETICLE_ENGINE_JOBS_STACK_SLICER_H_

#include <cstdint>

#include "core/backend.h"
#include "engine/jobs/job.h"

namespace reticle::engine {

// Cuts a stack into slices of bounded work, each some of its frames under some of its samples.
class StackSlicer {
 public:
  // The job has a stack, and must outlive the slices. One takes about as long as a scan of `work`
  // multiplications, and may be a part of one sample of one frame.
  StackSlicer(Job& job, int64_t work, const BackendInfo& backend);

  int64_t slices() const;
  StackScan Slice(int64_t index) const;
  // The multiplications of a scan that would take as long.
  int64_t WorkOf(const StackScan& slice) const;

 private:
  Job& job_;
  const int64_t frames_;
  const int64_t samples_;
  const int64_t parts_;  // Of each sample.
  int64_t speedup_;
  int64_t slice_frames_;
  int64_t slice_samples_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_STACK_SLICER_H_
