// Makes a reticle's pixels from a template, for both back ends. This is part of numerics version 1,
// which docs/templates.md defines to the bit, so no operation here may be reordered or fused.
#ifndef RETICLE_CORE_NUMERICS_RESAMPLING_H_
#define RETICLE_CORE_NUMERICS_RESAMPLING_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/numerics/degrees.h"
#include "core/numerics/grid.h"
#include "core/numerics/host_device.h"
#include "core/numerics/summation.h"
#include "reticle/geometry.h"
#include "reticle/interpolation.h"

namespace reticle {

inline constexpr Interpolation kInterpolations[] = {Interpolation::kNearest,
                                                    Interpolation::kBilinear,
                                                    Interpolation::kBicubic, Interpolation::kArea};

// How reticles are made from a template.
struct Resampling {
  const float* pixels = nullptr;  // The template's pixels, on the device.
  Shape source;
  float least = 0;  // The range of the template's pixels.
  float greatest = 0;
  Shape reticle;
  Interpolation interpolation = Interpolation::kArea;
};

// How many points `area` takes along each side of a pixel: the larger shrink factor, rounded up.
constexpr int32_t PointsPerSide(Shape source, Shape reticle) {
  return static_cast<int32_t>(std::max<int64_t>(
      std::max(CeilDiv(source.height, reticle.height), CeilDiv(source.width, reticle.width)), 1));
}

// The interpolation to compute with: `area` of one point is `bilinear`.
constexpr Interpolation MethodOf(const Resampling& resampling) {
  const bool one_point = resampling.interpolation == Interpolation::kArea &&
                         PointsPerSide(resampling.source, resampling.reticle) == 1;
  return one_point ? Interpolation::kBilinear : resampling.interpolation;
}

// Roughly how many products of a stored reticle take as long as one resampled pixel.
constexpr int64_t CostPerPixel(const Resampling& resampling) {
  constexpr int64_t kBilinearCost = 8;
  if (resampling.interpolation == Interpolation::kNearest) return kBilinearCost / 2;
  if (resampling.interpolation == Interpolation::kBilinear) return kBilinearCost;
  if (resampling.interpolation == Interpolation::kBicubic) return kBilinearCost * 3;
  const int64_t points = PointsPerSide(resampling.source, resampling.reticle);
  return kBilinearCost * points * points;
}

// Calls `visit` with a std::integral_constant of `method`.
template <typename Visit>
constexpr decltype(auto) WithMethod(Interpolation method, const Visit& visit) {
  using enum Interpolation;
  if (method == kNearest) return visit(std::integral_constant<Interpolation, kNearest>());
  if (method == kBilinear) return visit(std::integral_constant<Interpolation, kBilinear>());
  if (method == kBicubic) return visit(std::integral_constant<Interpolation, kBicubic>());
  return visit(std::integral_constant<Interpolation, kArea>());
}

// A template at one angle. It has no branch that depends on the pixel, so a warp stays together
// and a compiler can vectorise it. A host thread needs a StandardFloatEnvironment to use it.
class Resampler {
 public:
  RETICLE_HOST_DEVICE Resampler(const Resampling& resampling, double degrees)
      : middle_(resampling.pixels + resampling.source.pixels() / 2),
        middle_index_(static_cast<uint32_t>(resampling.source.pixels() / 2)),
        source_(resampling.source),
        reticle_(resampling.reticle),
        least_(resampling.least),
        greatest_(resampling.greatest),
        points_(resampling.interpolation == Interpolation::kArea
                    ? PointsPerSide(resampling.source, resampling.reticle)
                    : 1) {
    const SinCos turn = SinCosOfDegrees(degrees);
    const double across = resampling.source.width / (2.0 * points_ * resampling.reticle.width);
    const double down = resampling.source.height / (2.0 * points_ * resampling.reticle.height);
    x_ = AxisOf(source_.width, across * turn.cos, -down * turn.sin);
    y_ = AxisOf(source_.height, across * turn.sin, down * turn.cos);
  }

  RETICLE_HOST_DEVICE Shape source() const { return source_; }
  RETICLE_HOST_DEVICE Shape reticle() const { return reticle_; }

  // The template's pixel, or the nearest one if that is past the border. Vector gathers take a
  // signed 32-bit index, which reaches all of the largest template only from its middle.
  RETICLE_HOST_DEVICE const float& Tap(int32_t row, int32_t column) const {
    const uint32_t y = grid::Clamp(row, 0, source_.height - 1);
    const uint32_t x = grid::Clamp(column, 0, source_.width - 1);
    return middle_[static_cast<int32_t>(y * source_.width - middle_index_ + x)];
  }

  // A box around every Tap that the pixels of `rect` read, which may reach past the template. Its
  // sides exceed the distances between the outermost points by less than kFootprintMargin.
  static constexpr int32_t kFootprintMargin = 6;
  RETICLE_HOST_DEVICE Rect Footprint(Rect rect) const {
    const double left = (2 * rect.left - reticle_.width) * points_ + 1;
    const double top = (2 * rect.top - reticle_.height) * points_ + 1;
    const double right = left + 2 * (rect.width * points_ - 1);
    const double bottom = top + 2 * (rect.height * points_ - 1);
    const auto first = [&](const SourceAxis& axis) {
      return grid::Floor(axis.At(axis.per_u < 0 ? right : left, axis.per_v < 0 ? bottom : top)) - 1;
    };
    const auto end = [&](const SourceAxis& axis) {
      return grid::Floor(axis.At(axis.per_u < 0 ? left : right, axis.per_v < 0 ? top : bottom)) + 3;
    };
    return {first(y_), first(x_), end(y_) - first(y_), end(x_) - first(x_)};
  }

  // Computes kCount pixels of a row, kStep columns apart. kMethod must be MethodOf the resampling.
  // Up to a tile past the reticle's edges is safe to ask for, and gives finite values.
  template <Interpolation kMethod, int kCount, int kStep = 1>
  RETICLE_HOST_DEVICE void Pixels(int32_t row, int32_t column, float (&pixels)[kCount]) const {
    Pixels<kMethod, kCount, kStep>(*this, row, column, pixels);
  }

  // This form reads `taps`, a faster copy of the pixels' Footprint with a Tap like this class's.
  // What `taps` gives more than two pixels past the border is not used.
  template <Interpolation kMethod, int kCount, int kStep, typename Taps>
  RETICLE_HOST_DEVICE void Pixels(const Taps& taps, int32_t row, int32_t column,
                                  float (&pixels)[kCount]) const {
    const int32_t n = kMethod == Interpolation::kArea ? points_ : 1;
    // u and v are the pixel's first point, in half steps between points from the reticle's centre.
    const int32_t u = (2 * column - reticle_.width) * n + 1;
    const int32_t v = (2 * row - reticle_.height) * n + 1;
    if constexpr (kMethod == Interpolation::kArea) {
      double sums[kCount] = {};
      for (int32_t down = 0; down < n; ++down) {
        for (int32_t across = 0; across < n; ++across) {
          for (int i = 0; i < kCount; ++i) {
            sums[i] += Point<Interpolation::kBilinear>(taps, u + 2 * (across + i * kStep * n),
                                                       v + 2 * down);
          }
        }
      }
      for (int i = 0; i < kCount; ++i) pixels[i] = static_cast<float>(sums[i] / (n * n));
    } else {
      for (int i = 0; i < kCount; ++i) {
        pixels[i] = static_cast<float>(Point<kMethod>(taps, u + 2 * i * kStep, v));
      }
    }
  }

 private:
  using Position = grid::Position;

  struct SourceAxis {
    double per_u, per_v;
    Position centre, far_edge;

    RETICLE_HOST_DEVICE Position At(double u, double v) const {
      return (u * per_u + v * per_v) + centre;
    }
  };

  RETICLE_HOST_DEVICE static SourceAxis AxisOf(int32_t side, double per_u, double per_v) {
    return {per_u, per_v, grid::kBias + 0.5 * (side - 1), grid::kBias + (side - 0.5)};
  }

  // Keys's kernel with a = -0.5, a fraction `t` of the way from b to c.
  RETICLE_HOST_DEVICE static double Cubic(double t, double a, double b, double c, double d) {
    return ((1 - 0.5 * t) * t - 0.5) * t * a + ((1.5 * t - 2.5) * t * t + 1) * b +
           ((2 - 1.5 * t) * t + 0.5) * t * c + (0.5 * t - 0.5) * t * t * d;
  }

  template <typename Taps>
  RETICLE_HOST_DEVICE static double CubicInRow(const Taps& taps, double t, int32_t row,
                                               int32_t left) {
    return Cubic(t, taps.Tap(row, left - 1), taps.Tap(row, left), taps.Tap(row, left + 1),
                 taps.Tap(row, left + 2));
  }

  template <Interpolation kMethod, typename Taps>
  RETICLE_HOST_DEVICE double Interpolate(const Taps& taps, Position x, Position y) const {
    if constexpr (kMethod == Interpolation::kNearest) {
      return taps.Tap(grid::Floor(y + 0.5), grid::Floor(x + 0.5));
    } else {
      const int32_t left = grid::Floor(x);
      const int32_t top = grid::Floor(y);
      const double s = grid::Fraction(x);
      const double t = grid::Fraction(y);
      if constexpr (kMethod == Interpolation::kBilinear) {
        return grid::Linear(t, grid::Linear(s, taps.Tap(top, left), taps.Tap(top, left + 1)),
                            grid::Linear(s, taps.Tap(top + 1, left), taps.Tap(top + 1, left + 1)));
      } else {
        return grid::Clamp<double>(
            Cubic(t, CubicInRow(taps, s, top - 1, left), CubicInRow(taps, s, top, left),
                  CubicInRow(taps, s, top + 1, left), CubicInRow(taps, s, top + 2, left)),
            least_, greatest_);
      }
    }
  }

  template <Interpolation kMethod, typename Taps>
  RETICLE_HOST_DEVICE double Point(const Taps& taps, int32_t u, int32_t v) const {
    const Position x = x_.At(u, v);
    const Position y = y_.At(u, v);
    const bool inside = (x >= grid::kBias - 0.5) & (x <= x_.far_edge) & (y >= grid::kBias - 0.5) &
                        (y <= y_.far_edge);
    // Given a condition instead of a mask, a compiler would move the taps behind a branch.
    const uint64_t keep = inside ? ~uint64_t{0} : 0;
    return std::bit_cast<double>(std::bit_cast<uint64_t>(Interpolate<kMethod>(taps, x, y)) & keep);
  }

  const float* middle_;
  uint32_t middle_index_;
  Shape source_;
  Shape reticle_;
  float least_;
  float greatest_;
  int32_t points_;
  SourceAxis x_;
  SourceAxis y_;
};

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_RESAMPLING_H_
