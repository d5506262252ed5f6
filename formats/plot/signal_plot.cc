// Chooses the kind of plot, and the part of the signal that it gets.
#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "formats/errors.h"
#include "formats/output/signal_writer.h"
#include "formats/output_file.h"
#include "formats/plot/figure.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

std::unique_ptr<Figure> FigureFor(const PlotPlan& plan) {
  if (plan.labels.empty()) return SignalFigure(plan);
  std::vector<int64_t> scan = plan.leading_axes;
  std::erase(scan, 1);
  return scan.size() == 2 && !plan.range ? ImageFigure(plan, scan[0], scan[1]) : TraceFigure(plan);
}

class SignalPlot final : public SignalWriter {
 public:
  SignalPlot(OutputFile file, const PlotPlan& plan)
      : SignalWriter(std::move(file)),
        by_frame_(!plan.labels.empty()),
        range_(plan.range.value_or(PlotRange{})),
        figure_(FigureFor(plan)) {}

  absl::Status Expect(std::span<const FrameRun> signal) override {
    long double length = 0;
    for (const FrameRun& run : signal) length += 1.0L * run.frames * (by_frame_ ? 1 : run.samples);
    if (range_.first == 0 || range_.first < length) return absl::OkStatus();
    return Invalid("--plot-range starts at ", range_.first, ", and the last ",
                   by_frame_ ? "frame" : "sample", " is ", static_cast<int64_t>(length) - 1);
  }

  absl::Status Add(int64_t /*frame*/, std::span<const double> radiances) override {
    const int64_t first = passed_;
    passed_ += by_frame_ ? 1 : std::ssize(radiances);
    if (passed_ <= range_.first || first > range_.last) return absl::OkStatus();
    if (!by_frame_) {
      radiances = radiances.first(std::min(passed_ - 1, range_.last) - first + 1)
                      .subspan(std::max<int64_t>(range_.first - first, 0));
    }
    figure_->Add(radiances);
    ++frames_;
    samples_ += std::ssize(radiances);
    gaps_ += std::ranges::count_if(radiances, [](double value) { return !std::isfinite(value); });
    return absl::OkStatus();
  }

 private:
  absl::Status Finish() override {
    std::string summary =
        absl::StrCat(Counted(samples_, "sample"), " in ", Counted(frames_, "frame"));
    if (gaps_ > 0) absl::StrAppend(&summary, ", ", gaps_, " NaN or infinite");
    RETICLE_ASSIGN_OR_RETURN(const std::string svg, Within(file().name(), figure_->Svg(summary)));
    return file().Append(svg);
  }

  const bool by_frame_;  // Whether the range counts frames, or samples.
  const PlotRange range_;
  const std::unique_ptr<Figure> figure_;
  int64_t passed_ = 0;  // How many frames or samples have been added so far.
  // These three count only what is drawn.
  int64_t frames_ = 0;
  int64_t samples_ = 0;
  int64_t gaps_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SignalWriter>> OpenSignalPlot(const std::filesystem::path& path,
                                                             const PlotPlan& plan) {
  if (SuffixOf(path) != ".svg") return Invalid(path.string(), ": a plot goes to an .svg file");
  RETICLE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  return std::make_unique<SignalPlot>(std::move(file), plan);
}

}  // namespace reticle::formats
