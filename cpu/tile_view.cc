// Views a tile where it lies, or pads a copy of it with zeros if it meets an edge.
#include "cpu/tile_view.h"

#include <algorithm>
#include <cstring>

namespace reticle::cpu {
namespace {

// `rect` may reach outside the image.
TileView View(const std::byte* image, Shape shape, int64_t pixel_bytes, Rect rect, TileCopy& copy) {
  const int64_t pitch = shape.width * pixel_bytes;
  if (rect.width % kAccumulators == 0 && Contains(shape, rect)) {
    return {image + rect.top * pitch + rect.left * pixel_bytes, pitch};
  }
  const int64_t copy_pitch = RoundUp(rect.width, kAccumulators) * pixel_bytes;
  std::memset(copy.bytes, 0, rect.height * copy_pitch);
  const int32_t left = std::max(rect.left, 0);
  const int32_t width = std::min(rect.left + rect.width, shape.width) - left;
  const int32_t bottom = std::min(rect.top + rect.height, shape.height);
  for (int32_t row = std::max(rect.top, 0); row < bottom && width > 0; ++row) {
    std::memcpy(copy.bytes + (row - rect.top) * copy_pitch + (left - rect.left) * pixel_bytes,
                image + row * pitch + left * pixel_bytes, width * pixel_bytes);
  }
  return {copy.bytes, copy_pitch};
}

}  // namespace

TileView ViewUnder(const DeviceScene& scene, Placement at, Rect tile, TileCopy& copy) {
  return View(scene.pixels, scene.shape, PixelBytes(scene.type),
              {at.top + tile.top, at.left + tile.left, tile.height, tile.width}, copy);
}

TileView ViewOf(const float* reticle, Shape shape, Rect tile, TileCopy& copy) {
  return View(reinterpret_cast<const std::byte*>(reticle), shape, sizeof(float), tile, copy);
}

}  // namespace reticle::cpu
