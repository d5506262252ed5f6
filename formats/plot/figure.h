// Declares the kinds of plot. Each takes a signal of any length in bounded memory.
#ifndef RETICLE_FORMATS_PLOT_FIGURE_H_
#define RETICLE_FORMATS_PLOT_FIGURE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "formats/plot/plot_plan.h"
#include "reticle/geometry.h"

namespace reticle::formats {

class Figure {
 public:
  virtual ~Figure() = default;

  // Takes the next frame's radiances, or those of them that are to be drawn.
  virtual void Add(std::span<const double> radiances) = 0;

  // `summary` goes in the heading.
  virtual absl::StatusOr<std::string> Svg(const std::string& summary) const = 0;
};

// Draws one trace of all the samples, frame after frame.
std::unique_ptr<Figure> SignalFigure(PlotPlan plan);

// Draws a trace against the frame for each of the plan's labels.
std::unique_ptr<Figure> TraceFigure(PlotPlan plan);

// Draws an image for each of the plan's labels, with a pixel for each frame of a scan.
std::unique_ptr<Figure> ImageFigure(PlotPlan plan, int64_t rows, int64_t columns);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_FIGURE_H_
