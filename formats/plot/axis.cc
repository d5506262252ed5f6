#include "formats/plot/axis.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace reticle::formats {
namespace {

// This fraction of a step allows for rounding in a bound that lies on a tick.
constexpr long double kSlack = 1e-6;

int Exponent(long double value) { return static_cast<int>(std::floor(std::log10(value) + 1e-12)); }

// Returns the least of 1, 2 or 5 times a power of ten that covers `range` in `most_steps`.
long double RoundStep(long double range, int most_steps) {
  const long double least = range / most_steps;
  const long double unit = std::pow(10.0L, Exponent(least));
  for (const int multiple : {1, 2, 5}) {
    if (multiple * unit >= least) return multiple * unit;
  }
  return 10 * unit;
}

}  // namespace

PlotAxis::PlotAxis(long double low, long double high, long double step)
    : low_(low),
      high_(high),
      step_(step),
      first_tick_(std::ceil(low / step - kSlack)),
      last_tick_(std::floor(high / step + kSlack)) {}

PlotAxis PlotAxis::ForValues(double least, double greatest, int steps) {
  long double low = least;
  long double high = greatest;
  if (low == high) {
    const long double room = low == 0 ? 1 : std::abs(low) / 10;
    low -= room;
    high += room;
  }
  PlotAxis axis(low, high, RoundStep(high - low, steps));
  axis.first_tick_ = std::floor(low / axis.step_ + kSlack);
  axis.last_tick_ = std::ceil(high / axis.step_ - kSlack);
  axis.low_ = axis.first_tick_ * axis.step_;
  axis.high_ = axis.last_tick_ * axis.step_;
  return axis;
}

PlotAxis PlotAxis::Between(double low, double high, int steps) {
  return {low, high, RoundStep(static_cast<long double>(high) - low, steps)};
}

PlotAxis PlotAxis::ForCount(int64_t first, int64_t last, int steps) {
  const long double low = first;
  const long double high = std::max<long double>(last, low + 1);
  return {low, high, std::max(RoundStep(high - low, steps), 1.0L)};
}

std::vector<PlotAxis::Tick> PlotAxis::Ticks() const {
  const int first_digit = Exponent(std::max(std::abs(low_), std::abs(high_)));
  const int last_digit = Exponent(step_);
  const bool plain = first_digit >= -4 && first_digit < 9;
  std::vector<Tick> ticks;
  for (int i = 0; i <= last_tick_ - first_tick_; ++i) {
    const long double value = (first_tick_ + i) * step_;
    std::string label = plain ? absl::StrFormat("%.*f", std::max(-last_digit, 0), value)
                              : absl::StrFormat("%.*e", first_digit - last_digit, value);
    ticks.push_back({Place(value), value == 0 ? "0" : std::move(label)});
  }
  return ticks;
}

}  // namespace reticle::formats
