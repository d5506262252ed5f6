#include "gpu/draw_plan.h"

#include <algorithm>

namespace reticle::gpu {

static_assert(Drawing::kMostStrips < 1 << 16, "A grid has a row for each strip.");

void DrawPlan::Add(const Drawing& drawing, TableWriter& writer) {
  const DeviceScene& scene = drawing.scene;
  views_.push_back({scene.pixels, drawing.canvas, drawing.carry, writer.AddTable(drawing.strips),
                    writer.AddTable(drawing.uses), writer.AddTable(drawing.layers),
                    static_cast<uint32_t>(drawing.strips.size()), scene.shape.width, scene.type,
                    scene.missing});
}

DrawLaunch DrawPlan::Stage(TableWriter& writer) const {
  uint32_t most_strips = 0;
  for (const DrawingView& view : views_) most_strips = std::max(most_strips, view.strip_count);
  return {writer.AddTable<DrawingView>(views_), static_cast<uint32_t>(views_.size()), most_strips};
}

}  // namespace reticle::gpu
