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

struct HostTerm {
  size_t sample;
  double share;
  Placement at;
};

std::vector<HostTerm> DefinedTerms(std::span<const HostSample> samples, Shape reticle,
                                   Shape scene) {
  std::array<std::vector<HostTerm>, 4> by_rank;
  for (size_t k = 0; k < samples.size(); ++k) {
    const auto [index, dx, dy] = samples[k];
    const double s = dx - std::floor(dx);
    const double t = dy - std::floor(dy);
    int rank = 0;
    for (const auto& [right, up] : {std::pair(0, 0), {1, 0}, {0, 1}, {1, 1}}) {
      const double share = (right == 0 ? 1 - s : s) * (up == 0 ? 1 - t : t);
      const double top = std::floor((scene.height - reticle.height) / 2.0) - (std::floor(dy) + up);
      const double left = std::floor((scene.width - reticle.width) / 2.0) + std::floor(dx) + right;
      if (share == 0) continue;
      by_rank[rank++].push_back(
          {k, share, {index, static_cast<int32_t>(top), static_cast<int32_t>(left)}});
    }
  }
  std::vector<HostTerm> terms;
  for (const std::vector<HostTerm>& some : by_rank)
    terms.insert(terms.end(), some.begin(), some.end());
  return terms;
}

// Calls `visit` with each pixel of the scene that is under the reticle, and the reticle's there.
template <typename Visit>
void ForEachPixelUnder(const HostSet& set, Placement at, Shape scene, const Visit& visit) {
  const auto [height, width] = set.shape.reticle;
  for (int row = std::max(0, -at.top); row < std::min(height, scene.height - at.top); ++row) {
    for (int column = std::max(0, -at.left); column < std::min(width, scene.width - at.left);
         ++column)
      visit(int64_t{at.top + row} * scene.width + at.left + column,
            set.at(at.reticle, row, column));
  }
}

}  // namespace

std::vector<HostSample> RandomHostSamples(Random& random, int count, SetShape set, Shape scene) {
  const bool are_whole = !random.OneIn(3);
  const bool are_alike = random.OneIn(2);
  const bool are_near = random.OneIn(2);
  const auto offset = [&](int32_t sides) {
    const int32_t reach = are_near ? random.Between(0, 1) : sides / 2 + 2;
    const double fraction = are_whole || random.OneIn(3) ? 0 : random.Pixel<uint32_t>() * 0x1p-32;
    return random.Between(-reach, reach) + fraction;
  };
  std::vector<HostSample> samples(count);
  for (int i = 0; i < count; ++i) {
    samples[i] = are_alike && i > 0 ? samples[0]
                                    : HostSample{0, offset(scene.width + set.reticle.width),
                                                 offset(scene.height + set.reticle.height)};
    samples[i].reticle = random.Between(0, set.count - 1);
  }
  return samples;
}

std::vector<double> DefinedAdjoint(std::span<const double> weights, const HostSet& set,
                                   std::span<const HostSample> samples, Shape scene) {
  const std::vector<HostTerm> terms = DefinedTerms(samples, set.shape.reticle, scene);
  std::vector<double> images;
  for (; !weights.empty(); weights = weights.subspan(samples.size())) {
    std::vector<double> image(scene.pixels());
    for (size_t first = 0; first < terms.size(); first += 256) {
      std::vector<double> sums(scene.pixels());
      for (size_t k = first; k < std::min(first + 256, terms.size()); ++k) {
        const double weight = weights[terms[k].sample] * terms[k].share;
        ForEachPixelUnder(set, terms[k].at, scene, [&](int64_t pixel, double mask) {
          sums[pixel] = std::fma(weight, mask, sums[pixel]);
        });
      }
      for (size_t i = 0; i < image.size(); ++i) image[i] += sums[i];
    }
    for (const double pixel : image)
      images.push_back(std::isnan(pixel) ? std::bit_cast<double>(uint64_t{0x7FF8} << 48) : pixel);
  }
  return images;
}

double RelativeError(const HostScene& image, std::span<const double> weights, const HostSet& set,
                     std::span<const HostSample> samples) {
  std::vector<ExactSum> errors(image.values.size());
  std::vector<long double> magnitudes(image.values.size());
  for (const HostTerm& term : DefinedTerms(samples, set.shape.reticle, image.shape)) {
    ForEachPixelUnder(set, term.at, image.shape, [&](int64_t pixel, float mask) {
      errors[pixel].AddProduct(mask, weights[term.sample]);
      magnitudes[pixel] += std::abs(static_cast<long double>(mask) * weights[term.sample]);
    });
  }
  double worst = 0;
  for (size_t i = 0; i < errors.size(); ++i) {
    errors[i].AddProduct(-1, image.values[i]);
    const long double error = std::abs(errors[i].Value());
    if (error != 0) worst = std::max(worst, static_cast<double>(error / magnitudes[i]));
  }
  return worst;
}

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
