#include "engine/jobs/stack_slicer.h"

#include <algorithm>
#include <cmath>

#include "core/planning/products.h"

namespace reticle::engine {
namespace {

// However few the samples, the frames must be read, and for a GPU copied.
constexpr int64_t kMostSliceBytes = 256 << 20;

// The size of the fewest equal parts of `count` that have at most about `most`. Where there is room
// it is a multiple of `step`, which fills the kernels' blocks.
int64_t PartOf(int64_t count, int64_t most, int64_t step) {
  const int64_t even = CeilDiv(count, CeilDiv(count, std::max<int64_t>(most, 1)));
  return std::min(count, even >= 2 * step ? RoundUp(even, step) : even);
}

}  // namespace

StackSlicer::StackSlicer(Job& job, int64_t work, const BackendInfo& backend)
    : job_(job),
      frames_(job.stack->frames),
      samples_(std::ssize(job.placements)),
      parts_(job.PartsPerSample(work, backend)) {
  const bool is_product =
      !job.resampling && CountAtFirstOffset(job.placements) == job.placements.size();
  // A product is no quicker than reading its frames, or its reticles.
  speedup_ =
      std::max<int64_t>(1, is_product ? std::min({backend.stack_speedup, frames_, samples_}) : 1);
  const int64_t samples = std::max<int64_t>(samples_, 1);
  const int64_t pairs =
      parts_ > 1 ? 1 : std::max<int64_t>(1, work * speedup_ / job.WorkPerSample());
  // Each slice reads its frames and its reticles afresh, which costs least if it is near to square.
  const int64_t frames = std::max(static_cast<int64_t>(std::sqrt(2 * pairs)), pairs / samples);
  slice_frames_ =
      PartOf(frames_, std::min(frames, kMostSliceBytes / (job.stack->pixels.size() / frames_)), 6);
  slice_samples_ = PartOf(samples, pairs / slice_frames_, 4);
}

int64_t StackSlicer::slices() const {
  return CeilDiv(frames_, slice_frames_) * CeilDiv(samples_, slice_samples_) * parts_;
}

StackScan StackSlicer::Slice(int64_t index) const {
  const int64_t across = CeilDiv(samples_, slice_samples_);
  const int64_t frame = index / parts_ / across * slice_frames_;
  const int64_t sample = index / parts_ % across * slice_samples_;
  Scan row = job_.scan();
  row.radiances = job_.radiances.subspan(frame * samples_, samples_);
  row.part = job_.Part(index % parts_, parts_);
  return {row.Slice(sample, std::min(slice_samples_, samples_ - sample)),
          &job_.stack->pixels,
          frame,
          std::min(slice_frames_, frames_ - frame),
          samples_,
          job_.stack->order};
}

int64_t StackSlicer::WorkOf(const StackScan& slice) const {
  return slice.frames * std::ssize(slice.scan.placements) * job_.WorkPerSample() / speedup_ /
         parts_;
}

}  // namespace reticle::engine
