// Plots a signal as one trace, or as a trace for each mask.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "formats/plot/figure.h"
#include "formats/plot/trace_panel.h"

namespace reticle::formats {
namespace {

constexpr double kTallPanel = 308;
constexpr double kUnderPanel = 56;  // Room for the labels and title of a panel's x axis.
constexpr double kBesidePanel = 48;

constexpr absl::string_view kBandKey = "band: least to greatest; line: running mean";

class WholeSignal final : public Figure {
 public:
  explicit WholeSignal(PlotPlan plan) : plan_(std::move(plan)) {}

  void Add(std::span<const double> radiances) override {
    signal_.Add(radiances);
    start_.Add(
        radiances.first(std::min<size_t>(radiances.size(), kStartSamples - start_.samples())));
    ++frames_;
  }

  absl::StatusOr<std::string> Svg(const std::string& summary) const override {
    const int64_t first = plan_.range.value_or(PlotRange{}).first;
    const TracePanel whole(signal_, first, plan_.scale, kTallPanel);
    const TracePanel start(start_, first, plan_.scale, kTallPanel);
    const bool is_dense = whole.IsDense();
    const double left =
        kBesidePanel + std::max(whole.LabelWidth(), is_dense ? start.LabelWidth() : 0);
    const double top = kPlotTop + (is_dense ? 16 : 0);
    PlotArea area = {left, top, kPlotRight, top + kTallPanel};
    std::string body = Panel(whole, area, "signal");
    // A band hides the waveform, so a second panel shows it.
    if (is_dense) {
      body += SvgText(kPlotRight, top - 8, "end", kBandKey, kFaintText);
      area.top = area.bottom + kUnderPanel + 24;
      area.bottom = area.top + kTallPanel * 0.7;
      absl::StrAppend(
          &body, Panel(start, area, "start"),
          SvgText(left, area.top - 8, "start",
                  absl::StrCat("The first ", start_.samples(), " samples"), kBoldText),
          SvgText(kPlotRight, area.top - 8, "end", "--plot-range shows others", kFaintText));
    }
    return SvgPage(area.bottom + kUnderPanel, left, plan_.scenes, summary, body);
  }

 private:
  static constexpr int64_t kStartSamples = 200;

  std::string Panel(const TracePanel& panel, const PlotArea& area, const std::string& id) const {
    return absl::StrCat(panel.Draw(area, /*as_band=*/panel.IsDense(), /*with_x_labels=*/true, id),
                        SvgText(area.X(0.5), area.bottom + 44, "middle",
                                frames_ > 1 ? "Sample, frame after frame" : "Sample"),
                        SvgUprightText(24, area.Y(0.5), "Radiance"));
  }

  const PlotPlan plan_;
  SignalEnvelope signal_;
  SignalEnvelope start_;
  int64_t frames_ = 0;
};

// Each trace has a panel and a scale of its own, since one mask may pass a thousand times the light
// of the next.
class TracePerMask final : public Figure {
 public:
  explicit TracePerMask(PlotPlan plan) : plan_(std::move(plan)), traces_(plan_.labels.size()) {}

  void Add(std::span<const double> radiances) override {
    for (size_t i = 0; i < traces_.size(); ++i) traces_[i].Add(radiances.subspan(i, 1));
  }

  absl::StatusOr<std::string> Svg(const std::string& summary) const override {
    constexpr double kAbovePanel = 32;
    const double height = std::max(kTallPanel / static_cast<double>(traces_.size()), 84.0);
    std::vector<TracePanel> panels;
    double left = 0;
    for (const SignalEnvelope& trace : traces_) {
      panels.emplace_back(trace, plan_.range.value_or(PlotRange{}).first, plan_.scale, height);
      left = std::max(left, kBesidePanel + panels.back().LabelWidth());
    }
    std::string body;
    const bool is_dense = std::ranges::any_of(panels, &TracePanel::IsDense);
    PlotArea area = {.left = left, .right = kPlotRight, .bottom = kPlotTop - 10};
    for (size_t i = 0; i < panels.size(); ++i) {
      area.top = area.bottom + kAbovePanel;
      area.bottom = area.top + height;
      const absl::string_view key = is_dense && i == 0 ? kBandKey : "";
      const double room = kPlotRight - left - kLetterWidth * static_cast<double>(key.size());
      absl::StrAppend(&body,
                      panels[i].Draw(area, /*as_band=*/is_dense, i + 1 == panels.size(),
                                     absl::StrCat("signal-", i)),
                      SvgText(left, area.top - 8, "start", plan_.labels[i], kBoldText, room),
                      key.empty() ? "" : SvgText(kPlotRight, area.top - 8, "end", key, kFaintText));
    }
    absl::StrAppend(&body, SvgText(area.X(0.5), area.bottom + 44, "middle", "Frame"),
                    SvgUprightText(24, (kPlotTop + area.bottom) / 2, "Radiance"));
    return SvgPage(area.bottom + kUnderPanel, left, plan_.scenes, summary, body);
  }

 private:
  const PlotPlan plan_;
  std::vector<SignalEnvelope> traces_;
};

}  // namespace

std::unique_ptr<Figure> SignalFigure(PlotPlan plan) {
  return std::make_unique<WholeSignal>(std::move(plan));
}

std::unique_ptr<Figure> TraceFigure(PlotPlan plan) {
  return std::make_unique<TracePerMask>(std::move(plan));
}

}  // namespace reticle::formats
