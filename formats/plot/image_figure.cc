// Plots the signal of a two-dimensional scan as an image for each mask.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/numerics/summation.h"
#include "formats/output/png_encoder.h"
#include "formats/plot/axis.h"
#include "formats/plot/figure.h"
#include "formats/plot/svg.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int64_t kMostImageSide = 512;
// The last entry of the palette is for pixels with no finite radiance.
constexpr uint8_t kGapIndex = 255;

std::vector<Rgb> GreysAndOrange() {
  std::vector<Rgb> palette;
  for (int i = 0; i < kGapIndex; ++i) {
    const auto grey = static_cast<uint8_t>(i * 255 / (kGapIndex - 1));
    palette.push_back({grey, grey, grey});
  }
  palette.push_back({230, 120, 20});
  return palette;
}

// Labels the ends of a scale, with enough digits to tell them apart.
std::pair<std::string, std::string> EndLabels(PlotScale scale) {
  for (int digits = 5;; ++digits) {
    std::pair labels(absl::StrFormat("%.*g", digits, scale.low),
                     absl::StrFormat("%.*g", digits, scale.high));
    if (labels.first != labels.second || scale.low == scale.high) return labels;
  }
}

// One mask's radiances. Each pixel is the mean of the finite ones that fall in it.
class VirtualImage {
 public:
  explicit VirtualImage(Shape shape)
      : shape_(shape), means_(shape.pixels()), counts_(shape.pixels()) {}

  void Add(int64_t pixel, double radiance) {
    if (!std::isfinite(radiance)) return;
    const auto count = static_cast<double>(++counts_[pixel]);
    means_[pixel] += radiance / count - means_[pixel] / count;
  }

  bool HasGaps() const { return std::ranges::count(counts_, 0) > 0; }

  // Returns nullopt if no pixel is finite.
  std::optional<PlotScale> Range() const {
    std::optional<PlotScale> range;
    for (size_t i = 0; i < means_.size(); ++i) {
      if (counts_[i] == 0) continue;
      const PlotScale known = range.value_or(PlotScale{means_[i], means_[i]});
      range = {std::min(known.low, means_[i]), std::max(known.high, means_[i])};
    }
    return range;
  }

  absl::StatusOr<std::string> Png(PlotScale scale) const {
    const long double span = static_cast<long double>(scale.high) - scale.low;
    std::vector<uint8_t> pixels(means_.size(), kGapIndex);
    for (size_t i = 0; i < means_.size(); ++i) {
      if (counts_[i] == 0) continue;
      const long double place =
          span > 0 ? (static_cast<long double>(means_[i]) - scale.low) / span : 0.5L;
      pixels[i] =
          static_cast<uint8_t>(std::lround(std::clamp(place, 0.0L, 1.0L) * (kGapIndex - 1)));
    }
    return EncodePng(shape_, pixels, GreysAndOrange());
  }

 private:
  Shape shape_;
  std::vector<double> means_;
  std::vector<int64_t> counts_;
};

class ImagePerMask final : public Figure {
 public:
  ImagePerMask(PlotPlan plan, int64_t rows, int64_t columns)
      : plan_(std::move(plan)),
        rows_(rows),
        columns_(columns),
        row_bin_(CeilDiv(rows, kMostImageSide)),
        column_bin_(CeilDiv(columns, kMostImageSide)),
        shape_{static_cast<int32_t>(CeilDiv(rows, row_bin_)),
               static_cast<int32_t>(CeilDiv(columns, column_bin_))},
        images_(plan_.labels.size(), VirtualImage(shape_)) {}

  void Add(std::span<const double> radiances) override {
    const int64_t row = plan_.first_axis_fastest ? frames_ % rows_ : frames_ / columns_;
    const int64_t column = plan_.first_axis_fastest ? frames_ / rows_ : frames_ % columns_;
    const int64_t pixel = row / row_bin_ * shape_.width + column / column_bin_;
    for (size_t i = 0; i < images_.size(); ++i) images_[i].Add(pixel, radiances[i]);
    ++frames_;
  }

  absl::StatusOr<std::string> Svg(const std::string& summary) const override {
    constexpr double kLeft = 24;
    constexpr double kBeside = 44;  // Each image has its labels to its left, above and under it.
    constexpr double kAbove = 26;
    constexpr double kUnder = 76;
    const int count = static_cast<int>(images_.size());
    const int across = count <= 3 ? count : count == 4 ? 2 : count <= 9 ? 3 : 4;
    const double pitch = (kPlotRight - kLeft) / across;
    // Pixels are square, unless that would leave a mere strip.
    const double aspect =
        std::clamp(static_cast<double>(rows_) / static_cast<double>(columns_), 0.1, 3.0);
    const double width = std::min(pitch - kBeside, 600 / aspect);
    const double height = width * aspect;
    std::string body =
        R"(<linearGradient id="greys"><stop stop-color="#000"/><stop offset="1" stop-color="#fff"/>)"
        "</linearGradient>\n";
    PlotArea area;
    for (int i = 0; i < count; ++i) {
      const int row = i / across;
      area.left = kLeft + kBeside + pitch * (i % across);
      area.top = kPlotTop + kAbove + (kAbove + height + kUnder) * row;
      area.right = area.left + width;
      area.bottom = area.top + height;
      RETICLE_ASSIGN_OR_RETURN(const std::string panel, Panel(i, area));
      body += panel;
    }
    std::string key =
        absl::StrCat("A scan of ", rows_, " x ", columns_, " frames, row 0 at the top.");
    if (row_bin_ * column_bin_ > 1) {
      absl::StrAppend(&key, " Each pixel is the mean of ", row_bin_, " x ", column_bin_, ".");
    }
    if (std::ranges::any_of(images_, &VirtualImage::HasGaps)) key += " Orange is NaN or infinite.";
    body += SvgText(kLeft + kBeside, area.bottom + kUnder + 8, "start", key, kFaintText);
    return SvgPage(area.bottom + kUnder + 24, kLeft + kBeside, plan_.scenes, summary, body);
  }

 private:
  absl::StatusOr<std::string> Panel(int index, const PlotArea& area) const {
    const std::optional<PlotScale> scale = plan_.scale ? plan_.scale : images_[index].Range();
    RETICLE_ASSIGN_OR_RETURN(const std::string png,
                             images_[index].Png(scale.value_or(PlotScale{})));
    const double width = area.right - area.left;
    const std::string box = absl::StrFormat(R"(x="%.1f" y="%.1f" width="%.1f" height="%.1f")",
                                            area.left, area.top, width, area.bottom - area.top);
    std::string panel = absl::StrCat(
        SvgText(area.left, area.top - 8, "start", plan_.labels[index], kBoldText, width), "<image ",
        box, R"( preserveAspectRatio="none" image-rendering="optimizeSpeed" )",
        R"(style="image-rendering:pixelated" xlink:href="data:image/png;base64,)",
        absl::Base64Escape(png), "\"/>\n<rect ", box, " fill=\"none\" stroke=\"#555\"/>\n");
    absl::StrAppend(&panel, Ticks(area));
    if (!scale) return panel;
    const auto [low, high] = EndLabels(*scale);
    absl::StrAppendFormat(&panel,
                          "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"10\" "
                          "fill=\"url(#greys)\" stroke=\"#555\"/>\n",
                          area.left, area.bottom + 30, width);
    return absl::StrCat(panel, SvgText(area.left, area.bottom + 56, "start", low),
                        SvgText(area.right, area.bottom + 56, "end", high));
  }

  // Each tick is at the middle of its row or column.
  std::string Ticks(const PlotArea& area) const {
    const auto steps = [](double length) {
      return std::clamp(static_cast<int>(length / 45), 1, 8);
    };
    const auto middle = [](double place, int64_t side) {
      return (place * static_cast<double>(side - 1) + 0.5) / static_cast<double>(side);
    };
    std::string marks;
    std::string labels;
    for (const PlotAxis::Tick& tick :
         PlotAxis::ForCount(0, columns_ - 1, steps(area.right - area.left)).Ticks()) {
      const double x = area.X(middle(tick.place, columns_));
      absl::StrAppendFormat(&marks, "M%.1f %.1fv4", x, area.bottom);
      labels += SvgText(x, area.bottom + 18, "middle", tick.label, kFaintText);
    }
    for (const PlotAxis::Tick& tick :
         PlotAxis::ForCount(0, rows_ - 1, steps(area.bottom - area.top)).Ticks()) {
      const double y = area.Y(1 - middle(tick.place, rows_));
      absl::StrAppendFormat(&marks, "M%.1f %.1fh-4", area.left, y);
      labels += SvgText(area.left - 7, y + 4.5, "end", tick.label, kFaintText);
    }
    return absl::StrFormat("<path d=\"%s\" stroke=\"#555\"/>\n%s", marks, labels);
  }

  const PlotPlan plan_;
  const int64_t rows_;
  const int64_t columns_;
  const int64_t row_bin_;
  const int64_t column_bin_;
  const Shape shape_;  // The shape of each image.
  std::vector<VirtualImage> images_;
  int64_t frames_ = 0;
};

}  // namespace

std::unique_ptr<Figure> ImageFigure(PlotPlan plan, int64_t rows, int64_t columns) {
  return std::make_unique<ImagePerMask>(std::move(plan), rows, columns);
}

}  // namespace reticle::formats
