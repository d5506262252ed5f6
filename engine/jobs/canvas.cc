#include "engine/jobs/canvas.h"

#include "core/planning/layer_placement.h"
#include "util/capacity_bytes.h"

namespace reticle::engine {
namespace {

constexpr int64_t kMostSpareBytes = 64 << 10;

}  // namespace

int64_t Canvas::BytesFor(Shape scene, PixelType type) {
  return Drawing::kCarryBytes + scene.pixels() * PixelBytes(CanvasType(type));
}

Canvas::Canvas(Allocation memory, Shape scene, PixelType type, Resources& resources)
    : resources_(resources),
      memory_(std::move(memory)),
      shape_(scene),
      type_(CanvasType(type)),
      stale_(scene),
      layers_(std::make_shared<std::vector<PlacedLayer>>()) {}

int64_t Canvas::host_bytes() const {
  // StaleCells has a mark and a count of readers for each cell, and a run for every other one.
  constexpr int64_t kBytesPerCell = 12;
  return stale_.grid().pixels() * kBytesPerCell + kMostSpareBytes +
         ShortcutMemory::kUnreservedBytes;
}

std::vector<Rect> Canvas::SetLayers(std::vector<PlacedLayer> layers) {
  std::vector<Rect> changed = WhereLayersDiffer(*layers_, layers);
  if (changed.empty()) return changed;
  // Thousands of large layers must not each take the time to mark the whole scene.
  int64_t pixels = 0;
  for (const Rect& rect : changed) pixels += rect.pixels();
  if (pixels >= 2 * shape_.pixels()) changed = {{0, 0, shape_.height, shape_.width}};
  stale_.Mark(changed);
  keeps_layers_ = layers_memory_.ResizeIfLarge(resources_, CapacityBytes(layers));
  layers_ = std::make_shared<std::vector<PlacedLayer>>(std::move(layers));
  return changed;
}

void Canvas::ForgetImages() {
  std::vector<PlacedLayer> layers = *layers_;
  for (PlacedLayer& layer : layers) layer.image = nullptr;  // Which equals no real layer's.
  layers_ = std::make_shared<std::vector<PlacedLayer>>(std::move(layers));
}

std::unique_ptr<DrawingSlicer> Canvas::Draw(DeviceScene scene, std::span<const Rect> windows,
                                            int64_t work) {
  const Drawing target{scene, pixels().pixels, reinterpret_cast<double*>(memory_.memory().get())};
  auto drawing = spare_ != nullptr ? std::move(spare_) : std::make_unique<DrawingSlicer>();
  drawing->Start(target, layers_, stale_.Take(windows).runs, work);
  if (!keeps_layers_) {
    // This layer equals no real one, so the next frame differs from it everywhere.
    const PlacedLayer unknown{.reach = {0, 0, shape_.height, shape_.width}};
    layers_ = std::make_shared<std::vector<PlacedLayer>>(1, unknown);
  }
  return drawing;
}

void Canvas::Recycle(std::unique_ptr<DrawingSlicer> drawing) {
  if (drawing->bytes() <= kMostSpareBytes) spare_ = std::move(drawing);
}

}  // namespace reticle::engine
