#ifndef RETICLE_GPU_DRAW_PLAN_H_
#define RETICLE_GPU_DRAW_PLAN_H_

#include <cstdint>
#include <vector>

#include "core/backend.h"
#include "gpu/table_writer.h"
#include "gpu/tables.h"

namespace reticle::gpu {

// Turns drawings into the kernel's tables. It calls no CUDA, and can be filled again and again.
class DrawPlan {
 public:
  static constexpr int64_t kMaxDrawings = 64;
  // The most that Stage adds.
  static constexpr int64_t kMaxTableBytes = kMaxDrawings * sizeof(DrawingView);

  DrawPlan() { views_.reserve(kMaxDrawings); }

  // What Add gives the writer, at most.
  static constexpr int64_t BytesFor(int64_t strips, int64_t uses, int64_t layers) {
    return strips * int64_t{sizeof(Strip)} + uses * int64_t{sizeof(uint32_t)} +
           layers * int64_t{sizeof(PlacedLayer)} + 3 * TableWriter::kAlignment;
  }

  bool empty() const { return views_.empty(); }
  bool full() const { return std::ssize(views_) == kMaxDrawings; }

  // The drawing has at least one strip.
  void Add(const Drawing& drawing, TableWriter& writer);
  DrawLaunch Stage(TableWriter& writer) const;
  void Clear() { views_.clear(); }

 private:
  std::vector<DrawingView> views_;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_DRAW_PLAN_H_
