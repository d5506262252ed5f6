#ifndef RETICLE_CORE_MODEL_SCENE_LAYOUT_H_
#define RETICLE_CORE_MODEL_SCENE_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/model/frame.h"

namespace reticle {

// How a scene lies in memory: row after row, with no padding.
struct SceneLayout {
  Shape shape;
  PixelType type = PixelType::kFloat32;

  int pixel_bytes() const { return PixelBytes(type); }
  int64_t pitch() const { return int64_t{shape.width} * pixel_bytes(); }
  int64_t bytes() const { return shape.pixels() * pixel_bytes(); }

  // Calls `visit` with the offset and size of each contiguous run of the rectangles, in order.
  template <typename Visit>
  void ForEachRun(std::span<const Rect> rects, const Visit& visit) const {
    const int64_t each = pixel_bytes();
    const int64_t pitch = shape.width * each;
    for (const Rect& rect : rects) {
      const int64_t corner = rect.top * pitch + rect.left * each;
      const int64_t row_bytes = rect.width * each;
      if (row_bytes == pitch) {
        visit(corner, rect.height * row_bytes);
        continue;
      }
      for (int32_t row = 0; row < rect.height; ++row) visit(corner + row * pitch, row_bytes);
    }
  }

  // Copies the rectangles from one such scene to another.
  void CopyRects(std::span<const Rect> rects, const std::byte* from, std::byte* to) const {
    ForEachRun(rects, [&](int64_t at, int64_t size) { std::memcpy(to + at, from + at, size); });
  }

  // Edits that point into `scene`, with no copy. They share `owner`; if there is none, the scene
  // must outlive them.
  Edits Borrow(const std::byte* scene, std::vector<Rect> rects,
               std::shared_ptr<const void> owner = nullptr) const {
    size_t runs = 0;
    ForEachRun(rects, [&](int64_t /*offset*/, int64_t /*size*/) { ++runs; });
    std::vector<Bytes> pieces;
    pieces.reserve(runs);
    ForEachRun(rects,
               [&](int64_t offset, int64_t size) { pieces.emplace_back(scene + offset, size); });
    return {std::move(rects), ByteRope(std::move(pieces), std::move(owner)), type};
  }
};

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_SCENE_LAYOUT_H_
