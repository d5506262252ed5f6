// Writes a drawing's tables, and lists it in the kernel's arguments.
#include "gpu/draw_plan.h"

#include <algorithm>

namespace reticle::gpu {

static_assert(Drawing::kMostStrips < 1 << 16, "A grid has a row for each strip.");

void DrawPlan::Add(const Drawing& drawing, TableWriter& writer) {
  const DeviceScene& scene = drawing.scene;
  const auto strips = static_cast<uint32_t>(drawing.strips.size());
  launch_.drawings[launch_.drawing_count++] = {scene.pixels,
                                               drawing.canvas,
                                               drawing.carry,
                                               writer.AddTable(drawing.strips),
                                               writer.AddTable(drawing.uses),
                                               writer.AddTable(drawing.layers),
                                               strips,
                                               scene.shape.width,
                                               scene.type,
                                               scene.missing};
  launch_.most_strips = std::max(launch_.most_strips, strips);
}

}  // namespace reticle::gpu
