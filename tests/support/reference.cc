#include "tests/support/reference.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace reticle::test {
namespace {

double SceneUnder(const HostScene& scene, Placement at, int64_t row, int64_t column) {
  row += at.top;
  column += at.left;
  const bool inside =
      row >= 0 && row < scene.shape.height && column >= 0 && column < scene.shape.width;
  return inside ? scene.at(row, column) : 0;
}

using Accumulators = std::array<double, 32>;

double Fold(Accumulators sums) {
  for (const int distance : {16, 8, 4, 2, 1}) {
    for (int i = 0; i < distance; ++i) sums[i] += sums[i + distance];
  }
  return sums[0];
}

double DealAndFold(std::span<const double> values) {
  Accumulators sums{};
  for (size_t i = 0; i < values.size(); ++i) sums[i % 32] += values[i];
  return Fold(sums);
}

double DefinedRadiance(const HostScene& scene, const HostSet& set, Placement at) {
  const auto [height, width] = set.shape.reticle;
  std::vector<double> tiles;
  for (int top = 0; top < height; top += 8) {
    for (int left = 0; left < width; left += 128) {
      Accumulators sums{};
      for (int row = top; row < std::min(top + 8, height); ++row) {
        for (int column = left; column < std::min(left + 128, width); ++column) {
          const double mask = set.at(at.reticle, row, column);
          const double light = mask == 0 ? 0 : SceneUnder(scene, at, row, column);
          sums[column % 32] = std::fma(mask, light, sums[column % 32]);
        }
      }
      tiles.push_back(Fold(sums));
    }
  }
  std::vector<double> blocks;
  for (size_t first = 0; first < tiles.size(); first += 1024) {
    blocks.push_back(
        DealAndFold(std::span(tiles).subspan(first, std::min<size_t>(1024, tiles.size() - first))));
  }
  const double sum = DealAndFold(blocks);
  return std::isnan(sum) ? std::bit_cast<double>(uint64_t{0x7FF8} << 48) : sum;
}

// A fixed-point number wide enough for any sum of products of a float and a double.
class ExactSum {
 public:
  void AddProduct(float a, double b) {
    int a_exponent = 0;
    int b_exponent = 0;
    const auto a_digits = static_cast<int64_t>(std::frexp(double{a}, &a_exponent) * 0x1p24);
    const auto b_digits = static_cast<int64_t>(std::frexp(b, &b_exponent) * 0x1p53);
    const int place = a_exponent - 24 + b_exponent - 53 + kPoint;
    digits_[place / kDigitBits] += Wide{a_digits} * b_digits * (1 << place % kDigitBits);
  }

  // Carries into digits of either sign, so that the leading one cannot be cancelled by the rest.
  long double Value() const {
    constexpr int kBase = 1 << kDigitBits;
    long double value = 0;
    Wide carry = 0;
    for (int i = 0; i < std::ssize(digits_); ++i) {
      const Wide digit = digits_[i] + carry;
      carry = (digit + kBase / 2) >> kDigitBits;
      value += std::ldexp(static_cast<long double>(digit - carry * kBase), i * kDigitBits - kPoint);
    }
    return value;
  }

 private:
  using Wide = __int128;
  static constexpr int kDigitBits = 16;
  static constexpr int kPoint = 1312;
  std::array<Wide, 164> digits_{};
};

}  // namespace

std::vector<double> DefinedRadiances(const HostScene& scene, const HostSet& set,
                                     std::span<const Placement> placements) {
  std::vector<double> radiances;
  for (const Placement at : placements) radiances.push_back(DefinedRadiance(scene, set, at));
  return radiances;
}

double RelativeError(double radiance, const HostScene& scene, const HostSet& set, Placement at) {
  ExactSum error;
  error.AddProduct(-1, radiance);
  long double magnitude = 0;
  for (int row = 0; row < set.shape.reticle.height; ++row) {
    for (int column = 0; column < set.shape.reticle.width; ++column) {
      const float mask = set.at(at.reticle, row, column);
      const double light = SceneUnder(scene, at, row, column);
      error.AddProduct(mask, light);
      magnitude += std::abs(static_cast<long double>(mask) * light);
    }
  }
  return error.Value() == 0 ? 0 : static_cast<double>(std::abs(error.Value()) / magnitude);
}

}  // namespace reticle::test
