#ifndef RETICLE_ENGINE_JOBS_CANVAS_H_
#define RETICLE_ENGINE_JOBS_CANVAS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/backend.h"
#include "core/planning/drawing_slicer.h"
#include "core/planning/stale_cells.h"
#include "engine/allocation.h"
#include "engine/shortcut_memory.h"

namespace reticle::engine {

// What one frame does to its session's canvas.
struct CanvasUpdate {
  std::vector<Rect> changed;  // Where its layers differ from those of the last frame that was read.
  // If the frame reads the canvas in place of the scene: the canvas, and what to draw on it first.
  std::optional<DeviceScene> pixels = {};
  std::unique_ptr<DrawingSlicer> drawing = {};
};

// A session's scene with the latest frame's layers drawn over it. It stays on the device, and a
// cell of it is drawn again only when it has changed and is about to be read. For one thread at a
// time. It runs ahead of the device: a cell counts as fresh once its drawing has been planned.
class Canvas {
 public:
  static int64_t BytesFor(Shape scene, PixelType type);

  // `memory` has that many bytes, and `type` is the scene's.
  Canvas(Allocation memory, Shape scene, PixelType type, Resources& resources);

  DeviceScene pixels() const {
    return {memory_.memory().get() + Drawing::kCarryBytes, shape_, type_};
  }
  int64_t footprint() const { return memory_.footprint(); }
  // The most host memory that it keeps between frames, apart from what it reserves itself.
  int64_t host_bytes() const;

  // Where the scene has changed. With nullopt, anywhere.
  void NoteChanges(std::optional<std::span<const Rect>> changed) { stale_.Mark(changed); }

  // Takes the next frame's layers, which may be none, and returns where they make a difference.
  std::vector<Rect> SetLayers(std::vector<PlacedLayer> layers);

  // Call it when a set is released, since another may then get its address.
  void ForgetImages();

  // The drawing that makes the canvas right under the windows, in slices of `work` multiplications.
  // If it is not run to its end, call NoteChanges(nullopt).
  std::unique_ptr<DrawingSlicer> Draw(DeviceScene scene, std::span<const Rect> windows,
                                      int64_t work);

  // Keeps a finished drawing's memory for the next, unless it is large. A busy node would otherwise
  // spend a tenth of its time waiting for malloc.
  void Recycle(std::unique_ptr<DrawingSlicer> drawing);

 private:
  Resources& resources_;
  Allocation memory_;  // The carry, and then the pixels.
  Shape shape_;
  PixelType type_;
  StaleCells stale_;
  DrawingSlicer::Layers layers_;
  ShortcutMemory layers_memory_;
  bool keeps_layers_ = true;  // Whether there is room to keep layers_ until the next frame.
  std::unique_ptr<DrawingSlicer> spare_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_CANVAS_H_
