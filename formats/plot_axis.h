#ifndef RETICLE_FORMATS_PLOT_AXIS_H_
#define RETICLE_FORMATS_PLOT_AXIS_H_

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

  // From a tick at or below `least` to one at or above `greatest`. Both are finite.
  static PlotAxis ForValues(double least, double greatest);

  // From 0 to `last`, with whole ticks.
  static PlotAxis ForCount(double last);

  // 0 at the low end and 1 at the high end.
  double Place(long double value) const {
    return static_cast<double>((value - low_) / (high_ - low_));
  }

  std::vector<Tick> Ticks() const;

 private:
  PlotAxis(long double low, long double high, long double step)
      : low_(low), high_(high), step_(step) {}

  long double low_;
  long double high_;
  long double step_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_AXIS_H_
