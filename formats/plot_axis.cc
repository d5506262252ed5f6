#include "formats/plot_axis.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace reticle::formats {
namespace {

constexpr int kMostSteps = 8;
// Forgives the rounding of a bound that lies on a tick.
constexpr long double kSlack = 1e-6;

int Exponent(long double value) { return static_cast<int>(std::floor(std::log10(value) + 1e-12)); }

// 1, 2 or 5 times a power of ten.
long double RoundStep(long double range) {
  const long double least = range / kMostSteps;
  const long double unit = std::pow(10.0L, Exponent(least));
  for (const int multiple : {1, 2, 5}) {
    if (multiple * unit >= least) return multiple * unit;
  }
  return 10 * unit;
}

}  // namespace

PlotAxis PlotAxis::ForValues(double least, double greatest) {
  long double low = least;
  long double high = greatest;
  if (low == high) {
    const long double room = low == 0 ? 1 : std::abs(low) / 10;
    low -= room;
    high += room;
  }
  const long double step = RoundStep(high - low);
  return {std::floor(low / step + kSlack) * step, std::ceil(high / step - kSlack) * step, step};
}

PlotAxis PlotAxis::ForCount(double last) {
  last = std::max(last, 1.0);
  return {0, last, std::max(RoundStep(last), 1.0L)};
}

std::vector<PlotAxis::Tick> PlotAxis::Ticks() const {
  const int first_digit = Exponent(std::max(std::abs(low_), std::abs(high_)));
  const int last_digit = Exponent(step_);
  const bool plain = first_digit >= -4 && first_digit < 9;
  const auto steps = static_cast<int>((high_ - low_) / step_ + (low_ == 0 ? kSlack : 0.5L));
  const long double first = std::round(low_ / step_);
  std::vector<Tick> ticks;
  for (int i = 0; i <= steps; ++i) {
    const long double value = (first + i) * step_;
    std::string label = plain ? absl::StrFormat("%.*f", std::max(-last_digit, 0), value)
                              : absl::StrFormat("%.*e", first_digit - last_digit, value);
    ticks.push_back({Place(value), value == 0 ? "0" : std::move(label)});
  }
  return ticks;
}

}  // namespace reticle::formats
