// Draws a strip's layers over its pixels as float64, and rounds them once at the end.
#include "cpu/draw_strip.h"

#include <cstring>
#include <functional>

#include "cpu/highway_targets.h"

// Highway compiles this file once for each instruction set. The arithmetic is shared with the GPU,
// so it is the compiler that vectorises it.
#define HWY_TARGET_INCLUDE "cpu/draw_strip.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

// This many pixels are drawn together. The number is tuning, and changes no result.
constexpr int kDrawnTogether = 16;

// A run of pixels may begin at any column, so each row is padded for the run's end.
struct alignas(64) StripPixels {
  double rows[kStripRows][kStripColumns + kDrawnTogether];
};

template <typename T>
void LoadRows(const T* corner, int64_t pitch, Rect rect, StripPixels& pixels) {
  for (int32_t row = 0; row < rect.height; ++row, corner += pitch) {
    for (int32_t column = 0; column < rect.width; ++column)
      pixels.rows[row][column] = corner[column];
  }
}

template <typename T, typename Convert>
void StoreRows(const StripPixels& pixels, Rect rect, T* corner, int64_t pitch, Convert convert) {
  for (int32_t row = 0; row < rect.height; ++row, corner += pitch) {
    for (int32_t column = 0; column < rect.width; ++column) {
      corner[column] = convert(pixels.rows[row][column]);
    }
  }
}

// The layer is a copy, so that the compiler knows that no pixel overwrites it.
HWY_NOINLINE void DrawLayer(const PlacedLayer layer, Rect rect, StripPixels& pixels) {
  const Rect drawn = Intersection(rect, layer.reach);
  for (int32_t row = drawn.top; row < drawn.top + drawn.height; ++row) {
    for (int32_t column = drawn.left; column < drawn.left + drawn.width; column += kDrawnTogether) {
      double* const first = &pixels.rows[row - rect.top][column - rect.left];
      double run[kDrawnTogether];
      std::memcpy(run, first, sizeof(run));
      layer.Draw<false>(row, column, run);
      std::memcpy(first, run, sizeof(run));
    }
  }
}

template <typename T>
void Finish(const StripPixels& pixels, Rect rect, const Drawing& drawing) {
  const int64_t width = drawing.scene.shape.width;
  StoreRows(pixels, rect, reinterpret_cast<T*>(drawing.canvas) + rect.top * width + rect.left,
            width, [missing = drawing.scene.missing](double pixel) HWY_ATTR {
              return FinishPixel<T>(pixel, missing);
            });
}

void DrawStripHere(const Drawing& drawing, const Strip& strip) {
  const Rect rect = strip.rect;
  const DeviceScene& scene = drawing.scene;
  StripPixels pixels;
  std::memset(&pixels, 0, rect.height * sizeof(pixels.rows[0]));
  if (strip.from_carry) {
    LoadRows(drawing.carry, kStripColumns, rect, pixels);
  } else if (scene.pixels != nullptr) {
    WithPixelType(scene.type, [&]<typename T>(T /*pixel*/) {
      const int64_t width = scene.shape.width;
      LoadRows(reinterpret_cast<const T*>(scene.pixels) + rect.top * width + rect.left, width, rect,
               pixels);
    });
  }
  for (const uint32_t use : drawing.uses.subspan(strip.first, strip.layers)) {
    DrawLayer(drawing.layers[use], rect, pixels);
  }
  if (strip.to_carry) return StoreRows(pixels, rect, drawing.carry, kStripColumns, std::identity());
  CanvasType(scene.type) == PixelType::kFloat64 ? Finish<double>(pixels, rect, drawing)
                                                : Finish<float>(pixels, rect, drawing);
}

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(DrawStripHere);

void DrawStrip(const Drawing& drawing, const Strip& strip) {
  HWY_DYNAMIC_DISPATCH(DrawStripHere)(drawing, strip);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
