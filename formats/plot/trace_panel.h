// Draws one signal with its axes.
#ifndef RETICLE_FORMATS_PLOT_TRACE_PANEL_H_
#define RETICLE_FORMATS_PLOT_TRACE_PANEL_H_

#include <cstdint>
#include <optional>
#include <string>

#include "formats/plot/axis.h"
#include "formats/plot/envelope.h"
#include "formats/plot/plot_plan.h"
#include "formats/plot/svg.h"

namespace reticle::formats {

class TracePanel {
 public:
  // `signal` must outlive the panel, and its first value is numbered `first`.
  TracePanel(const SignalEnvelope& signal, int64_t first, const std::optional<PlotScale>& scale,
             double height);

  // Returns the width that the radiances' labels need, to the left of the panel.
  double LabelWidth() const;

  // Whether a line through the values would be a solid block.
  bool IsDense() const;

  // A band runs from the least values to the greatest, with a line for their running mean. `id`
  // names the signal's path in the SVG.

  std::string Draw(const PlotArea& area, bool as_band, bool with_x_labels,
                   const std::string& id) const;

 private:
  long double MeanAbout(int64_t first, int64_t count) const;
  double PlaceOf(long double radiance) const;
  std::string Position(const PlotArea& area, long double sample, long double radiance) const;
  std::string Axes(const PlotArea& area, bool with_x_labels) const;
  std::string Line(const PlotArea& area, const std::string& id) const;
  std::string Band(const PlotArea& area, const std::string& id) const;

  const SignalEnvelope& signal_;
  int64_t first_;
  PlotAxis x_;
  PlotAxis y_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_TRACE_PANEL_H_
