#ifndef RETICLE_FORMATS_PLOT_AXIS_H_
#define RETICLE_FORMATS_PLOT_AXIS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace reticle::formats {

// A linear scale with ticks at round numbers. It works in long double, so that neither the whole
// range of float64 nor one step of it overflows or vanishes.
class PlotAxis {
 public:
  struct Tick {
    double place = 0;
    std::string label;
  };

  static constexpr int kUsualSteps = 8;

  // From a tick at or below `least` to one at or above `greatest`. Both are finite.
  static PlotAxis ForValues(double least, double greatest, int steps = kUsualSteps);

  // From `low` to a greater `high`, wherever the ticks fall.
  static PlotAxis Between(double low, double high, int steps = kUsualSteps);

  // From `first` to `last`, with whole ticks.
  static PlotAxis ForCount(int64_t first, int64_t last, int steps = kUsualSteps);

  // 0 at the low end and 1 at the high end.
  double Place(long double value) const {
    return static_cast<double>((value - low_) / (high_ - low_));
  }

  std::vector<Tick> Ticks() const;

 private:
  // The ticks are the multiples of `step` from `low` to `high`.
  PlotAxis(long double low, long double high, long double step);

  long double low_;
  long double high_;
  long double step_;
  long double first_tick_;  // In steps.
  long double last_tick_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_AXIS_H_
