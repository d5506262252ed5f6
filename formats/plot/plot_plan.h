#ifndef RETICLE_FORMATS_PLOT_PLOT_PLAN_H_
#define RETICLE_FORMATS_PLOT_PLOT_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace reticle::formats {

// The most samples of a frame that each get a trace or an image.
inline constexpr int kMostPlotPanels = 16;

// Frames or samples, both ends included.
struct PlotRange {
  int64_t first = 0;
  int64_t last = INT64_MAX;
};

// The radiances at the ends of an axis, or of a grey scale. `low` is the lesser.
struct PlotScale {
  double low = 0;
  double high = 1;
};

struct PlotPlan {
  std::string scenes;  // Their name, for the heading.
  // If every frame has the same samples, and no more than kMostPlotPanels: the name of each.
  std::vector<std::string> labels;
  std::vector<int64_t> leading_axes;  // Of the frames, if the signal has them all.
  bool first_axis_fastest = false;
  std::optional<PlotRange> range;  // Of frames if there are labels, and otherwise of samples.
  std::optional<PlotScale> scale;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_PLOT_PLAN_H_
