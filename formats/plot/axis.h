// Lays out a plot's linear axis, with ticks at round numbers.
#ifndef RETICLE_FORMATS_PLOT_AXIS_H_
#define RETICLE_FORMATS_PLOT_AXIS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace reticle::formats {

// The arithmetic is in long double, so that neither the whole range of float64 nor its least step
// overflows or vanishes.
class PlotAxis {
 public:
  struct Tick {
    double place = 0;
    std::string label;
  };

  static constexpr int kUsualSteps = 8;

  // The axis runs from a tick at or below `least` to one at or above `greatest`. Both are finite.
  static PlotAxis ForValues(double least, double greatest, int steps = kUsualSteps);

  // The axis runs from `low` to a greater `high`, wherever the ticks fall.
  static PlotAxis Between(double low, double high, int steps = kUsualSteps);

  // The axis runs from `first` to `last`, with ticks at whole numbers.
  static PlotAxis ForCount(int64_t first, int64_t last, int steps = kUsualSteps);

  // Returns 0 at the low end and 1 at the high end.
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
  long double first_tick_;  // The first and last ticks are counted in steps from 0.
  long double last_tick_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_AXIS_H_
