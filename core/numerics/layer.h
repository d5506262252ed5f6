// Drawing a layer, for both back ends. This is part of numerics version 1, which docs/layers.md
// defines to the bit, so no operation here may be reordered or fused.
#ifndef RETICLE_CORE_NUMERICS_LAYER_H_
#define RETICLE_CORE_NUMERICS_LAYER_H_

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/numerics/encoding.h"
#include "core/numerics/grid.h"
#include "core/numerics/host_device.h"
#include "reticle/geometry.h"
#include "reticle/layer_mode.h"
#include "reticle/pixel_type.h"

namespace reticle {

// No server allows a larger scale. This limit keeps every point of a strip that a layer reaches
// within the range of a grid::Position.
inline constexpr int32_t kWidestLayerScale = 256;

// The type of a composed scene.
constexpr PixelType CanvasType(PixelType scene) {
  return HeldType(scene) == PixelType::kFloat64 ? PixelType::kFloat64 : PixelType::kFloat32;
}

// One checked layer, in its place on a scene. Its loops have no branch that depends on the pixel,
// so a warp stays together and a compiler can vectorise them. A host thread needs a
// StandardFloatEnvironment.
struct alignas(16) PlacedLayer {
  Rect reach;  // The layer changes nothing outside this part of the scene.

  const std::byte* image;  // On the device, as is the table of a compact encoding.
  const float* values;
  Shape shape;
  Encoding encoding;
  LayerMode mode;

  double centre_x, centre_y;  // The scene's column and row under the image's centre.
  double cos, sin;            // Of the layer's angle, each divided by its scale.
  double gain;
  int32_t points;    // How many points are averaged along each side of a scene's pixel.
  double half_step;  // Half the distance between those points.

  friend bool operator==(const PlacedLayer&, const PlacedLayer&) = default;

  // Draws the layer over kCount pixels from `row` and `column`, down a column or along a row. They
  // may be outside its reach, by as much as a strip's width.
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
    if (mode == LayerMode::kAdd) {
      for (int i = 0; i < kCount; ++i) {
        const double amount = gain * sums[i];
        pixels[i] = amount == 0 ? pixels[i] : pixels[i] + amount;  // Adding 0 would change a -0.
      }
    } else {
      for (int i = 0; i < kCount; ++i) pixels[i] *= 1 - gain * sums[i];
    }
  }

 private:
  // Where a point lies on the image, given how far right of its centre it is on the scene, and how
  // far below.
  RETICLE_HOST_DEVICE grid::Position X(double u, double v) const {
    return (u * cos - v * sin) + (grid::kBias + 0.5 * (shape.width - 1));
  }
  RETICLE_HOST_DEVICE grid::Position Y(double u, double v) const {
    return (u * sin + v * cos) + (grid::kBias + 0.5 * (shape.height - 1));
  }

  template <Encoding kEncoding, bool kDown, int kCount>
  RETICLE_HOST_DEVICE void SumPoints(int32_t row, int32_t column, double (&sums)[kCount]) const {
    if (cos == 1 && sin == 0 && points == 1 && Shift<kEncoding, kDown>(row, column, sums)) return;
    for (int32_t down = 1 - points; down < points; down += 2) {
      for (int32_t across = 1 - points; across < points; across += 2) {
        for (int i = 0; i < kCount; ++i) {
          const double u = ((column + (kDown ? 0 : i)) - centre_x) + across * half_step;
          const double v = ((row + (kDown ? i : 0)) - centre_y) + down * half_step;
          sums[i] += Point<kEncoding>(X(u, v), Y(u, v));
        }
      }
    }
  }

  // A shortcut for a layer that is neither turned nor scaled. Its positions are exact, so the
  // pixels have the same fractions, and share their taps. Returns false if any tap is outside the
  // image.
  template <Encoding kEncoding, bool kDown, int kCount>
  RETICLE_HOST_DEVICE bool Shift(int32_t row, int32_t column, double (&shifted)[kCount]) const {
    const grid::Position x = X(column - centre_x, 0);
    const grid::Position y = Y(0, row - centre_y);
    const Rect taps{grid::Floor(y), grid::Floor(x), kDown ? kCount + 1 : 2, kDown ? 2 : kCount + 1};
    if (!Contains(shape, taps)) return false;
    const double s = grid::Fraction(x);
    const double t = grid::Fraction(y);
    const int64_t pitch = Pitch<kEncoding>();
    const auto* const words = Words<kEncoding>() + taps.top * pitch;
    const auto tap = [&](int down, int64_t at) {
      return Decode<kEncoding>(words[down * pitch + WordOf<kEncoding>(at)],
                               static_cast<int32_t>(at));
    };
    for (int i = 0; i < kCount; ++i) {
      const int down = kDown ? i : 0;
      const int64_t left = int64_t{taps.left} + (kDown ? 0 : i);
      shifted[i] = grid::Linear(t, grid::Linear(s, tap(down, left), tap(down, left + 1)),
                                grid::Linear(s, tap(down + 1, left), tap(down + 1, left + 1)));
    }
    return true;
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
    // Vector gathers take a signed 32-bit index, which reaches all of the largest image only from
    // its middle.
    const uint32_t pitch = Pitch<kEncoding>();
    const auto middle = static_cast<uint32_t>(int64_t{shape.height} * pitch / 2);
    const auto index = static_cast<int32_t>(y * pitch - middle + WordOf<kEncoding>(x));
    const float pixel = Decode<kEncoding>((Words<kEncoding>() + middle)[index], x);
    // Given a condition instead of a mask, a compiler would move the load behind a branch.
    const bool inside = (y == row) & (x == column);
    const uint32_t keep = inside ? ~uint32_t{0} : 0;
    return std::bit_cast<float>(std::bit_cast<uint32_t>(pixel) & keep);
  }

  // The image is read as words, each a pixel, a code, or 32 codes.
  template <Encoding kEncoding>
  using Word =
      std::conditional_t<kEncoding == Encoding::kFloats, float,
                         std::conditional_t<kEncoding == Encoding::kBytes, uint8_t, uint32_t>>;

  template <Encoding kEncoding>
  RETICLE_HOST_DEVICE const Word<kEncoding>* Words() const {
    return reinterpret_cast<const Word<kEncoding>*>(image);
  }

  template <Encoding kEncoding, typename Index>
  RETICLE_HOST_DEVICE static Index WordOf(Index column) {
    return kEncoding == Encoding::kBits ? column >> 5 : column;
  }

  template <Encoding kEncoding>
  RETICLE_HOST_DEVICE int32_t Pitch() const {
    return WordOf<kEncoding>(shape.width - 1) + 1;
  }

  template <Encoding kEncoding>
  RETICLE_HOST_DEVICE float Decode(Word<kEncoding> word, [[maybe_unused]] int32_t column) const {
    if constexpr (kEncoding == Encoding::kFloats) {
      return word;
    } else if constexpr (kEncoding == Encoding::kBytes) {
      return values[word];
    } else {
      return values[word >> (column & 31) & 1];
    }
  }
};

// Rounds a pixel, with all its layers drawn, as the canvas holds it. Processors differ in the NaNs
// that they make, so every NaN becomes the same one.
template <typename T>
RETICLE_HOST_DEVICE T FinishPixel(double pixel, Missing missing) {
  const T instead = missing == Missing::kSkip ? T{0} : std::numeric_limits<T>::quiet_NaN();
  const auto rounded = static_cast<T>(pixel);
  return std::isnan(rounded) ? instead : rounded;
}

inline constexpr int32_t kStripRows = 16;
inline constexpr int32_t kStripColumns = 128;

// A strip is the unit of drawing: a part of the scene up to that size, and the layers reaching it.
struct alignas(16) Strip {
  Rect rect;
  uint32_t first;  // Where its layers begin in the drawing's list of uses.
  uint32_t layers;
  // A strip with too many layers for one drawing leaves its pixels in the carry, as float64 with
  // rows of kStripColumns, and the next drawing takes them from there.
  bool from_carry;
  bool to_carry;
};

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_LAYER_H_
