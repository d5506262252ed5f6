// Views a tile where it lies, or pads a copy of it with zeros if it meets an edge.
#include "cpu/tile_view.h"

#include <algorithm>
#include <cstring>

namespace reticle::cpu {
namespace {

bool CanBeReadInPlace(Shape image, Rect rect) {
  return rect.width % kAccumulators == 0 && Contains(image, rect);
}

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
  if (!CanBeReadInPlace(shape, rect)) return PaddedCopy(image, shape, pixel_bytes, rect, copy);
  const int64_t pitch = shape.width * pixel_bytes;
  return {image + rect.top * pitch + rect.left * pixel_bytes, pitch};
}

}  // namespace

void ViewFramesUnder(const Product& product, int64_t first, Rect tile, std::span<TileView> views,
                     TileCopy* copies) {
  const Shape shape = product.scan.scene.shape;
  const int64_t pixel_bytes = PixelBytes(product.scan.scene.type);
  const int64_t pitch = shape.width * pixel_bytes;
  const auto rect_on = [&](int64_t i) {
    const Placement at = product.PlacementOn(first + i);
    return Rect{at.top + tile.top, at.left + tile.left, tile.height, tile.width};
  };
  bool in_place = CanBeReadInPlace(shape, rect_on(0));
  for (int64_t i = 1; i < std::ssize(views) && in_place && !product.shifts.empty(); ++i)
    in_place = Contains(shape, rect_on(i));
  for (int64_t i = 0; i < std::ssize(views); ++i) {
    const std::byte* frame = product.frames[first + i];
    const Rect rect = rect_on(i);
    views[i] = in_place ? TileView{frame + rect.top * pitch + rect.left * pixel_bytes, pitch}
                        : PaddedCopy(frame, shape, pixel_bytes, rect, copies[i]);
  }
}

TileView ViewUnder(const DeviceScene& scene, Placement at, Rect tile, TileCopy& copy) {
  return View(scene.pixels, scene.shape, PixelBytes(scene.type),
              {at.top + tile.top, at.left + tile.left, tile.height, tile.width}, copy);
}

TileView ViewOf(const float* reticle, Shape shape, Rect tile, TileCopy& copy) {
  return View(reinterpret_cast<const std::byte*>(reticle), shape, sizeof(float), tile, copy);
}

}  // namespace reticle::cpu
