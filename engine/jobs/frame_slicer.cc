#include "engine/jobs/frame_slicer.h"

#include <algorithm>

namespace reticle::engine {

FrameSlicer::Slice FrameSlicer::Next(int64_t work, int64_t group) {
  const int64_t all = std::ssize(job_.placements);
  const int64_t each = job_.WorkPerSample();
  int64_t end = std::min(all, placed_ + (parts_ > 1 ? 1 : RoundUp(CeilDiv(work, each), group)));
  if (!job_.blends.empty()) {
    const auto next = std::ranges::lower_bound(job_.blends, end, {}, &Blend::first);
    end = next != job_.blends.end() ? next->first : all;
  }
  Slice slice{job_.scan().Slice(placed_, end - placed_), (end - placed_) * each / parts_};
  slice.scan.part = job_.Part(part_, parts_);
  part_ = (part_ + 1) % parts_;
  if (part_ == 0) placed_ = end;
  return slice;
}

}  // namespace reticle::engine
