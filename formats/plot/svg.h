// Provides the SVG text, page and dimensions that all plots share.
#ifndef RETICLE_FORMATS_PLOT_SVG_H_
#define RETICLE_FORMATS_PLOT_SVG_H_

#include <string>

#include "absl/strings/string_view.h"

namespace reticle::formats {

inline constexpr int kPlotWidth = 960;
inline constexpr double kPlotTop = 56;  // The top of the area under the heading.
inline constexpr double kPlotRight = kPlotWidth - 40;
// A digit's width in the widest common sans-serif font.
inline constexpr double kLetterWidth = 8.3;
inline constexpr absl::string_view kFaintText = R"( fill="#666")";
inline constexpr absl::string_view kBoldText = R"( font-weight="bold")";

// An area of the page. Its places run from 0 to 1, to the right and up.
struct PlotArea {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  double X(double place) const { return left + place * (right - left); }
  double Y(double place) const { return bottom - place * (bottom - top); }
};

// Draws any bytes as text, and never as markup. Text that is wider than `room` loses its middle.
std::string SvgText(double x, double y, absl::string_view anchor, absl::string_view text,
                    absl::string_view attributes = "", double room = kPlotWidth);

// Draws text that reads upwards, with its middle at the point.
std::string SvgUprightText(double x, double y, absl::string_view text);

// Returns a whole file. Its heading starts at `left`, and names `scenes` if that is not empty.
std::string SvgPage(double height, double left, absl::string_view scenes, absl::string_view summary,
                    absl::string_view body);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_SVG_H_
