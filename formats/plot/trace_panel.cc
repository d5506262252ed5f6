#include "formats/plot/trace_panel.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/numerics/summation.h"

namespace reticle::formats {
namespace {

constexpr int64_t kMostDots = 200;
constexpr int64_t kMostMeans = 200;
// A line that crosses its panel more often than this leaves little white between its strokes.
constexpr double kMostCrossings = 240;

PlotAxis RadianceAxis(const SignalEnvelope& signal, const std::optional<PlotScale>& scale,
                      double height) {
  const int steps = height < 200 ? 3 : PlotAxis::kUsualSteps;
  if (scale) return PlotAxis::Between(scale->low, scale->high, steps + 2);
  const SignalEnvelope::Bucket all = signal.Whole();
  return all.least ? PlotAxis::ForValues(all.least->value, all.greatest->value, steps)
                   : PlotAxis::ForValues(0, 1, steps);
}

// Returns a bucket's least and greatest values, in their order in the signal.
std::pair<SignalEnvelope::Point, SignalEnvelope::Point> Extremes(
    const SignalEnvelope::Bucket& bucket) {
  if (bucket.least->sample < bucket.greatest->sample) return {*bucket.least, *bucket.greatest};
  return {*bucket.greatest, *bucket.least};
}

}  // namespace

TracePanel::TracePanel(const SignalEnvelope& signal, int64_t first,
                       const std::optional<PlotScale>& scale, double height)
    : signal_(signal),
      first_(first),
      x_(PlotAxis::ForCount(first, first + signal.samples() - 1)),
      y_(RadianceAxis(signal, scale, height)) {}

double TracePanel::LabelWidth() const {
  size_t longest = 0;
  for (const PlotAxis::Tick& tick : y_.Ticks()) longest = std::max(longest, tick.label.size());
  return kLetterWidth * static_cast<double>(longest);
}

bool TracePanel::IsDense() const {
  double crossings = 0;
  std::optional<double> before;
  for (const SignalEnvelope::Bucket& bucket : signal_.buckets()) {
    if (!bucket.least) continue;
    const auto [first, last] = Extremes(bucket);
    for (const double place : {PlaceOf(first.value), PlaceOf(last.value)}) {
      crossings += std::abs(place - before.value_or(place));
      before = place;
    }
  }
  return crossings > kMostCrossings;
}

std::string TracePanel::Draw(const PlotArea& area, bool as_band, bool with_x_labels,
                             const std::string& id) const {
  return absl::StrCat(
      Axes(area, with_x_labels),
      R"(<g fill="none" stroke="#1f5fa8" stroke-linecap="round" stroke-linejoin="round">)", "\n",
      as_band ? Band(area, id) : Line(area, id), "</g>\n");
}

// Returns the mean around `count` buckets from `first`, which must have a finite value. The weights
// fall off smoothly, since a plain mean would beat against a periodic signal and show false waves.
long double TracePanel::MeanAbout(int64_t first, int64_t count) const {
  const std::vector<SignalEnvelope::Bucket>& buckets = signal_.buckets();
  long double sum = 0;
  long double weights = 0;
  const int64_t end = std::min(first + 3 * count, std::ssize(buckets));
  for (int64_t i = std::max<int64_t>(first - 2 * count, 0); i < end; ++i) {
    const double away =
        static_cast<double>(2 * (i - first) + 1 - count) / static_cast<double>(count);
    const double weight = std::exp(-away * away / 3);
    sum += weight * buckets[i].sum;
    weights += weight * static_cast<double>(buckets[i].finite);
  }
  return sum / weights;
}

double TracePanel::PlaceOf(long double radiance) const {
  return std::clamp(y_.Place(radiance), 0.0, 1.0);
}

std::string TracePanel::Position(const PlotArea& area, long double sample,
                                 long double radiance) const {
  return absl::StrFormat("%.1f %.1f", area.X(x_.Place(first_ + sample)), area.Y(PlaceOf(radiance)));
}

std::string TracePanel::Axes(const PlotArea& area, bool with_x_labels) const {
  std::string grid;
  std::string axes =
      absl::StrFormat("M%.1f %.1fV%.1fH%.1f", area.left, area.top, area.bottom, area.right);
  std::string labels;
  for (const PlotAxis::Tick& tick : x_.Ticks()) {
    const double x = area.X(tick.place);
    absl::StrAppendFormat(&grid, "M%.1f %.1fV%.1f", x, area.top, area.bottom);
    absl::StrAppendFormat(&axes, "M%.1f %.1fv5", x, area.bottom);
    if (with_x_labels) labels += SvgText(x, area.bottom + 20, "middle", tick.label);
  }
  for (const PlotAxis::Tick& tick : y_.Ticks()) {
    const double y = area.Y(tick.place);
    absl::StrAppendFormat(&grid, "M%.1f %.1fH%.1f", area.left, y, area.right);
    absl::StrAppendFormat(&axes, "M%.1f %.1fh-5", area.left, y);
    labels += SvgText(area.left - 9, y + 4.5, "end", tick.label);
  }
  return absl::StrFormat(
      "<path d=\"%s\" stroke=\"#e6e6e6\"/>\n<path d=\"%s\" fill=\"none\" stroke=\"#555\"/>\n%s",
      grid, axes, labels);
}

std::string TracePanel::Line(const PlotArea& area, const std::string& id) const {
  std::string line;
  std::string dots;
  bool joined = false;
  for (const SignalEnvelope::Bucket& bucket : signal_.buckets()) {
    if (bucket.has_gap) joined = false;
    if (!bucket.least) continue;
    const auto [first, last] = Extremes(bucket);
    const std::string start = Position(area, first.sample, first.value);
    // A stroke of no length shows as a dot, so a value between two gaps is seen.
    absl::StrAppend(&line, joined ? "L" : "M", start, joined ? "" : "h0");
    if (last.sample != first.sample)
      absl::StrAppend(&line, "L", Position(area, last.sample, last.value));
    if (signal_.samples() <= kMostDots) absl::StrAppend(&dots, "M", start, "h0");
    joined = !bucket.has_gap;
  }
  return absl::StrFormat(
      "<path id=\"%s\" stroke-width=\"1.4\" d=\"%s\"/>\n<path stroke-width=\"5\" d=\"%s\"/>\n", id,
      line, dots);
}

std::string TracePanel::Band(const PlotArea& area, const std::string& id) const {
  std::string band;
  std::string means;
  std::string gaps;  // The band may hide gaps, so they are marked along the x axis.
  bool joined = false;
  const std::span<const SignalEnvelope::Bucket> buckets = signal_.buckets();
  const int64_t step = CeilDiv(std::ssize(buckets), kMostMeans);
  for (int64_t start = 0; start < std::ssize(buckets); start += step) {
    SignalEnvelope::Bucket group;
    const int64_t count = std::min(step, std::ssize(buckets) - start);
    for (const SignalEnvelope::Bucket& bucket : buckets.subspan(start, count)) group.Merge(bucket);
    const int64_t first = start * signal_.bucket_samples();
    if (group.has_gap) {
      absl::StrAppendFormat(&gaps, "M%.1f %.1fv-8", area.X(x_.Place(first_ + first)) + 2,
                            area.bottom);
    }
    if (group.least) {
      const int64_t end =
          std::min((start + count) * signal_.bucket_samples(), signal_.samples() - 1);
      const double low = group.least->value;
      const double high = group.greatest->value;
      absl::StrAppend(&band, "M", Position(area, first, low), "L", Position(area, first, high), "L",
                      Position(area, end, high), "L", Position(area, end, low), "z");
      absl::StrAppend(&means, joined ? "L" : "M",
                      Position(area, (first + end) / 2.0L, MeanAbout(start, step)),
                      joined ? "" : "h0");
    }
    joined = group.least.has_value();
  }
  return absl::StrFormat(
      "<path stroke=\"none\" fill=\"#1f5fa8\" fill-opacity=\"0.22\" d=\"%s\"/>\n"
      "<path id=\"%s\" stroke-width=\"1.4\" d=\"%s\"/>\n"
      "<path stroke=\"#e67814\" stroke-width=\"4\" stroke-linecap=\"butt\" d=\"%s\"/>\n",
      band, id, means, gaps);
}

}  // namespace reticle::formats
