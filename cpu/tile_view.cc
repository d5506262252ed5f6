// Views a tile where it lies, or pads a copy of it with zeros if it meets an edge.
#include "cpu/tile_view.h"

#include <algorithm>
#include <cstring>

namespace reticle::cpu {
namespace {

TileView PaddedCopy(const std::byte* image, Shape shape, int64_t pixel_bytes, Rect rect,
                    TileCopy& copy) {
  const int64_t pitch = shape.width * pixel_bytes;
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

// `rect` may reach outside the image.
TileView View(const std::byte* image, Shape shape, int64_t pixel_bytes, Rect rect, TileCopy& copy) {
  if (rect.width % kAccumulators != 0 || !Contains(shape, rect))
    return PaddedCopy(image, shape, pixel_bytes, rect, copy);
  const int64_t pitch = shape.width * pixel_bytes;
  return {image + rect.top * pitch + rect.left * pixel_bytes, pitch};
}

}  // namespace

void ViewFramesUnder(const Product& product, int64_t first, Rect tile, std::span<ClippedView> views,
                     TileCopy* copies) {
  const Shape shape = product.scan.scene.shape;
  const int64_t pixel_bytes = PixelBytes(product.scan.scene.type);
  const int64_t width = shape.width;
  const int64_t columns = RoundUp(tile.width, kAccumulators);
  const auto rect_on = [&](int64_t i) {
    const Placement at = product.PlacementOn(first + i);
    return Rect{at.top + tile.top, at.left + tile.left, tile.height, tile.width};
  };
  const auto view_in_place = [&](int64_t i) {
    const Rect rect = rect_on(i);
    const int64_t corner = rect.top * width + rect.left;
    if (rect.top < 0 || rect.top + rect.height > shape.height || corner < 0 ||
        corner + (rect.height - 1) * width + columns > shape.pixels()) {
      return false;
    }
    const int32_t end = std::clamp(shape.width - rect.left, 0, rect.width);
    views[i] = {{product.frames[first + i] + corner * pixel_bytes, width * pixel_bytes},
                std::clamp(-rect.left, 0, kTileColumns),
                end < columns ? end : kTileColumns};
    return true;
  };
  int64_t in_place = 0;
  while (in_place < std::ssize(views) && view_in_place(in_place)) ++in_place;
  for (int64_t i = 0; in_place < std::ssize(views) && i < std::ssize(views); ++i)
    views[i] = {PaddedCopy(product.frames[first + i], shape, pixel_bytes, rect_on(i), copies[i])};
}

TileView ViewUnder(const DeviceScene& scene, Placement at, Rect tile, TileCopy& copy) {
  return View(scene.pixels, scene.shape, PixelBytes(scene.type),
              {at.top + tile.top, at.left + tile.left, tile.height, tile.width}, copy);
}

TileView ViewOf(const float* reticle, Shape shape, Rect tile, TileCopy& copy) {
  return View(reinterpret_cast<const std::byte*>(reticle), shape, sizeof(float), tile, copy);
}

}  // namespace reticle::cpu
