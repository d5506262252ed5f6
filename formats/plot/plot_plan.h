// Describes what a plot is to show.
#ifndef RETICLE_FORMATS_PLOT_PLOT_PLAN_H_
#define RETICLE_FORMATS_PLOT_PLOT_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace reticle::formats {

// At most this many samples of a frame each get a trace or an image.
inline constexpr int kMostPlotPanels = 16;

// A range of frames or samples, with both ends included.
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
  std::string scenes;  // The name of the scenes, for the heading.
  // The samples' names, if every frame has the same samples and no more than kMostPlotPanels.
  std::vector<std::string> labels;
  std::vector<int64_t> leading_axes;  // The frames' axes, if the signal has all the frames.
  bool first_axis_fastest = false;
  std::optional<PlotRange> range;  // It counts frames if there are labels, and otherwise samples.
  std::optional<PlotScale> scale;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_PLOT_PLAN_H_
