// Turns drawings into the kernel's tables and arguments. A plan calls no CUDA, and can be reused.
#ifndef RETICLE_GPU_DRAW_PLAN_H_
#define RETICLE_GPU_DRAW_PLAN_H_

#include <cstdint>

#include "core/backend.h"
#include "gpu/kernels/tables.h"
#include "gpu/table_writer.h"

namespace reticle::gpu {

class DrawPlan {
 public:
  // The most that Add gives the writer.
  static constexpr int64_t BytesFor(int64_t strips, int64_t uses, int64_t layers) {
    return strips * int64_t{sizeof(Strip)} + uses * int64_t{sizeof(uint32_t)} +
           layers * int64_t{sizeof(PlacedLayer)} + 3 * TableWriter::kAlignment;
  }

  bool empty() const { return launch_.drawing_count == 0; }
  bool full() const { return launch_.drawing_count == DrawLaunch::kMaxDrawings; }
  // The tables that Add wrote must precede this launch on the stream.
  const DrawLaunch& launch() const { return launch_; }

  // The drawing must have at least one strip.
  void Add(const Drawing& drawing, TableWriter& writer);
  void Clear() { launch_.drawing_count = launch_.most_strips = 0; }

 private:
  DrawLaunch launch_{};
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_DRAW_PLAN_H_
