// Drawing a layer, for both back ends. This is part of numerics version 1, which docs/layers.md
// defines to the bit, so no operation here may be reordered or fused.
#ifndef RETICLE_CORE_LAYER_H_
#define RETICLE_CORE_LAYER_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/encoding.h"
#include "core/grid.h"
#include "core/host_device.h"
#include "core/summation.h"
#include "reticle/geometry.h"
#include "reticle/layer_mode.h"
#include "reticle/pixel_type.h"

namespace reticle {

// No server allows more. It keeps every point of a strip that a layer reaches within the range of a
// grid::Position.
inline constexpr int32_t kWidestLayerScale = 256;

// The type of a composed scene.
constexpr PixelType CanvasType(PixelType scene) {
  return scene == PixelType::kFloat64 ? PixelType::kFloat64 : PixelType::kFloat32;
}

// One checked layer, in its place on a scene. It has no branch that depends on the pixel, so a warp
// stays together and a compiler can vectorise it. A host thread needs a StandardFloatEnvironment.
struct alignas(16) PlacedLayer {
  Rect reach;  // Outside this part of the scene it changes nothing.

  const std::byte* image;  // On the device, as is the table of a compact encoding.
  const float* values;
  Shape shape;
  Encoding encoding;
  LayerMode mode;

  double centre_x, centre_y;  // The scene's column and row under the image's centre.
  double cos, sin;            // Of its angle, over its scale.
  double gain;
  int32_t points;    // Along each side of a scene's pixel.
  double half_step;  // Half the distance between those.

  friend bool operator==(const PlacedLayer&, const PlacedLayer&) = default;

  // Draws it over kCount pixels from this one, which go down a column or along a row. They may be
  // outside its reach, by as much as a strip's width.
  template <bool kDown, int kCount>
  RETICLE_HOST_DEVICE void Draw(int32_t row, int32_t column, double (&pixels)[kCount]) const {
    double sums[kCount] = {};
    if (encoding == Encoding::kFloats) {
      SumPoints<Encoding::kFloats, kDown>(row, column, sums);
    } else if (encoding == Encoding::kBytes) {
      SumPoints<Encoding::kBytes, kDown>(row, column, sums);
    } else {
      SumPoints<Encoding::kBits, kDown>(row, column, sums);
    }
    if (points > 1) {
      for (int i = 0; i < kCount; ++i) sums[i] /= points * points;
    }
    const bool adds = mode == LayerMode::kAdd;
    for (int i = 0; i < kCount; ++i) {
      const double amount = gain * sums[i];
      const double drawn = adds ? pixels[i] + amount : pixels[i] * (1 - amount);
      pixels[i] = amount == 0 ? pixels[i] : drawn;  // Adding 0 would change a -0.
    }
  }

 private:
  template <Encoding kEncoding, bool kDown, int kCount>
  RETICLE_HOST_DEVICE void SumPoints(int32_t row, int32_t column, double (&sums)[kCount]) const {
    const grid::Position middle_x = grid::kBias + 0.5 * (shape.width - 1);
    const grid::Position middle_y = grid::kBias + 0.5 * (shape.height - 1);
    for (int32_t down = 1 - points; down < points; down += 2) {
      for (int32_t across = 1 - points; across < points; across += 2) {
        for (int i = 0; i < kCount; ++i) {
          const double u = ((column + (kDown ? 0 : i)) - centre_x) + across * half_step;
          const double v = ((row + (kDown ? i : 0)) - centre_y) + down * half_step;
          sums[i] +=
              Point<kEncoding>((u * cos - v * sin) + middle_x, (u * sin + v * cos) + middle_y);
        }
      }
    }
  }

  template <Encoding kEncoding>
  RETICLE_HOST_DEVICE double Point(grid::Position x, grid::Position y) const {
    const int32_t left = grid::Floor(x);
    const int32_t top = grid::Floor(y);
    const double s = grid::Fraction(x);
    return grid::Linear(
        grid::Fraction(y),
        grid::Linear(s, Tap<kEncoding>(top, left), Tap<kEncoding>(top, left + 1)),
        grid::Linear(s, Tap<kEncoding>(top + 1, left), Tap<kEncoding>(top + 1, left + 1)));
  }

  // The image's pixel, or 0 outside it.
  template <Encoding kEncoding>
  RETICLE_HOST_DEVICE float Tap(int32_t row, int32_t column) const {
    const int32_t y = grid::Clamp(row, 0, shape.height - 1);
    const int32_t x = grid::Clamp(column, 0, shape.width - 1);
    float pixel = 0;
    if constexpr (kEncoding == Encoding::kFloats) {
      pixel = At<float>(y, x, shape.width);
    } else if constexpr (kEncoding == Encoding::kBytes) {
      pixel = values[At<uint8_t>(y, x, shape.width)];
    } else {
      pixel = values[At<uint32_t>(y, x >> 5, (shape.width + 31) >> 5) >> (x & 31) & 1];
    }
    // Given a condition instead of a mask, a compiler would move the load behind a branch.
    const uint32_t keep = (y == row) & (x == column) ? ~uint32_t{0} : 0;
    return std::bit_cast<float>(std::bit_cast<uint32_t>(pixel) & keep);
  }

  // Vector gathers take a signed 32-bit index, which reaches all of the largest image only from its
  // middle.
  template <typename T>
  RETICLE_HOST_DEVICE T At(uint32_t row, uint32_t column, uint32_t pitch) const {
    const auto middle = static_cast<uint32_t>(int64_t{shape.height} * pitch / 2);
    return (reinterpret_cast<const T*>(image) +
            middle)[static_cast<int32_t>(row * pitch - middle + column)];
  }
};

// A pixel with all its layers drawn, as the canvas holds it. Processors differ in the NaNs that
// they make, so there is only one.
template <typename T>
RETICLE_HOST_DEVICE T FinishPixel(double pixel, Missing missing) {
  const T nan = static_cast<T>(std::bit_cast<double>(kCanonicalNanBits));
  return pixel == pixel ? static_cast<T>(pixel) : missing == Missing::kSkip ? T{0} : nan;
}

inline constexpr int32_t kStripRows = 16;
inline constexpr int32_t kStripColumns = 128;

// A part of the scene, no larger than the above, and the layers that reach it: the unit of drawing.
struct alignas(16) Strip {
  Rect rect;
  uint32_t first;  // In the drawing's list of uses.
  uint32_t layers;
  // A strip with too many layers for one drawing leaves its pixels in the carry, as float64 with
  // rows of kStripColumns, and the next drawing takes them from there.
  bool from_carry;
  bool to_carry;
};

}  // namespace reticle

#endif  // RETICLE_CORE_LAYER_H_
