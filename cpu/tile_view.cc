// Views a tile where it lies, or else a copy that is converted, or padded with zeros at an edge.
#include "cpu/tile_view.h"

#include <algorithm>
#include <cstring>

#include "cpu/convert_pixels.h"

namespace reticle::cpu {
namespace {

// `rect` may reach outside the image.
TileView View(const DeviceScene& image, PixelType type, Rect rect, TileCopy& copy) {
  const Shape shape = image.shape;
  const int64_t pixel_bytes = PixelBytes(image.type);
  const int64_t pitch = shape.width * pixel_bytes;
  const bool is_whole = rect.width % kAccumulators == 0 && Contains(shape, rect);
  if (is_whole && type == image.type)
    return {image.pixels + rect.top * pitch + rect.left * pixel_bytes, pitch};

  const int64_t copy_bytes = PixelBytes(type);
  const int64_t copy_pitch = RoundUp(rect.width, kAccumulators) * copy_bytes;
  if (!is_whole) std::memset(copy.bytes, 0, rect.height * copy_pitch);
  const int32_t top = std::max(rect.top, 0);
  const int32_t left = std::max(rect.left, 0);
  const int32_t height = std::min(rect.top + rect.height, shape.height) - top;
  const int32_t width = std::min(rect.left + rect.width, shape.width) - left;
  if (height > 0 && width > 0) {
    ConvertPixels(
        {image.pixels + top * pitch + left * pixel_bytes, image.type, width, height, pitch}, type,
        copy.bytes + (top - rect.top) * copy_pitch + (left - rect.left) * copy_bytes, copy_pitch);
  }
  return {copy.bytes, copy_pitch};
}

}  // namespace

TileView ViewUnder(const DeviceScene& scene, Placement at, Rect tile, TileCopy& copy,
                   std::optional<PixelType> type) {
  return View(scene, type.value_or(HeldType(scene.type)),
              {at.top + tile.top, at.left + tile.left, tile.height, tile.width}, copy);
}

TileView ViewOf(const float* reticle, Shape shape, Rect tile, TileCopy& copy) {
  // A view only reads.
  auto* pixels = reinterpret_cast<std::byte*>(const_cast<float*>(reticle));
  return View({pixels, shape, PixelType::kFloat32}, PixelType::kFloat32, tile, copy);
}

}  // namespace reticle::cpu
