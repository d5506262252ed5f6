// Resamples by convolving the template with each interpolation's weights.
#include "tests/contract/resampling_reference.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

namespace reticle::test {
namespace {

using Real = long double;

// Snaps to a multiple of a half, where ties and edges lie, if only rounding has missed one.
Real Settle(Real position) {
  const Real half = std::round(2 * position) / 2;
  return std::abs(position - half) < 1e-13L ? half : position;
}

Real Weight(Interpolation interpolation, Real offset) {
  const Real d = std::abs(offset);
  if (interpolation == Interpolation::kNearest) return offset > -0.5L && offset <= 0.5L ? 1 : 0;
  if (interpolation != Interpolation::kBicubic) return std::max<Real>(0, 1 - d);
  constexpr Real kA = -0.5L;
  if (d <= 1) return (kA + 2) * d * d * d - (kA + 3) * d * d + 1;
  return d < 2 ? kA * (d * d * d - 5 * d * d + 8 * d - 4) : 0;
}

// Pixel centres are at whole numbers.
Real Convolve(const HostTemplate& image, Interpolation interpolation, Real x, Real y) {
  const auto [height, width] = image.shape;
  const auto left = static_cast<int>(x + 1) - 2;
  const auto top = static_cast<int>(y + 1) - 2;
  Real sum = 0;
  for (int row = top; row < top + 4; ++row) {
    const Real weight = Weight(interpolation, row - y);
    for (int column = left; weight != 0 && column < left + 4; ++column) {
      sum += weight * Weight(interpolation, column - x) *
             image.at(std::clamp(row, 0, height - 1), std::clamp(column, 0, width - 1));
    }
  }
  return sum;
}

}  // namespace

long double Radians(double degrees) {
  return std::fmod(Real{degrees}, Real{360}) * std::numbers::pi_v<Real> / 180;
}

std::vector<long double> ReferenceReticle(const HostTemplate& image, Shape reticle,
                                          Interpolation interpolation, double degrees) {
  const Real width = image.shape.width;
  const Real height = image.shape.height;
  const auto [least, greatest] = std::ranges::minmax(image.pixels);
  const std::complex<Real> back = std::polar<Real>(1, -Radians(degrees));
  // Takes a point of the reticle, as fractions of its sides from the top left corner.
  const auto value_at = [&](Real across, Real down) -> Real {
    // In the complex plane, up is positive and so is counter-clockwise.
    const auto point = std::complex((across - 0.5L) * width, (0.5L - down) * height) * back;
    const Real x = Settle((width - 1) / 2 + point.real());
    const Real y = Settle((height - 1) / 2 - point.imag());
    if (x < -0.5L || x > width - 0.5L || y < -0.5L || y > height - 0.5L) return 0;
    return std::clamp<Real>(Convolve(image, interpolation, x, y), least, greatest);
  };

  const Real shrink = std::max(width / reticle.width, height / reticle.height);
  const int n = interpolation == Interpolation::kArea ? static_cast<int>(std::ceil(shrink)) : 1;
  std::vector<Real> pixels;
  for (int row = 0; row < reticle.height; ++row) {
    for (int column = 0; column < reticle.width; ++column) {
      Real sum = 0;
      for (int i = 0; i < n; ++i) {
        for (int j = 0; j < n; ++j) {
          sum += value_at((column + (j + 0.5L) / n) / reticle.width,
                          (row + (i + 0.5L) / n) / reticle.height);
        }
      }
      pixels.push_back(sum / (n * n));
    }
  }
  return pixels;
}

}  // namespace reticle::test
