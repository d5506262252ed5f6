#include "core/placement.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/limit_checks.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// The offsets along one axis that keep a reticle inside the scene.
struct Travel {
  int32_t centred;  // The reticle's first row or column at offset 0.
  int32_t slack;    // Negative if the reticle is the larger.

  Travel(int32_t scene, int32_t reticle)
      : centred(CentredAt(scene, reticle)), slack(scene - reticle) {}

  bool Inside(int32_t first, int32_t last) const { return first >= 0 && last <= slack; }
};

// A sample's first neighbour, which may be far outside the scene, and the way to the others.
struct Corner {
  Placement at;
  Blend blend;

  bool SameOffset(const Corner& other) const {
    return at.top == other.at.top && at.left == other.at.left && blend.s == other.blend.s &&
           blend.t == other.blend.t;
  }
};

// The whole pixels of a finite offset, and the fraction.
std::pair<int32_t, double> SplitOffset(double offset) {
  constexpr double kFarOutside = 4 * kMaxSide;
  const double rounded = RoundOffset(std::clamp(offset, -kFarOutside, kFarOutside));
  const double whole = std::floor(rounded);
  return {static_cast<int32_t>(whole), rounded - whole};
}

absl::Status LeavesScene(int64_t sample, SubpixelOffset offset, Shape reticle, Shape scene) {
  const Travel rows(scene.height, reticle.height);
  const Travel columns(scene.width, reticle.width);
  const std::string room =
      rows.slack < 0 || columns.slack < 0
          ? "it does not fit at any offset"
          : absl::StrCat("dx may be ", -columns.centred, " to ", columns.slack - columns.centred,
                         " and dy ", rows.centred - rows.slack, " to ", rows.centred);
  return absl::InvalidArgumentError(absl::StrFormat(
      "sample %d: at dx = %.15g, dy = %.15g the %s reticle leaves the %s scene; %s, unless edge = "
      "zero",
      sample, offset.dx, offset.dy, ToString(reticle), ToString(scene), room));
}

absl::Status NotFinite(int64_t sample, const char* name, double value) {
  return absl::InvalidArgumentError(absl::StrCat("sample ", sample, ": ", name, " is ", value));
}

absl::StatusOr<std::vector<Corner>> FindCorners(const SampleList& samples, SetShape set,
                                                Shape scene, Edge edge) {
  const auto* range = std::get_if<Range>(&samples.masks);
  const auto* indices = std::get_if<Indices>(&samples.masks);
  const auto* angles = std::get_if<Angles>(&samples.masks);
  const Travel rows(scene.height, set.reticle.height);
  const Travel columns(scene.width, set.reticle.width);
  std::vector<Corner> corners(samples.count());
  int32_t next = range != nullptr ? range->first : 0;
  for (int64_t i = 0; i < std::ssize(corners); ++i) {
    const int32_t index = range != nullptr ? next : indices != nullptr ? indices->values[i] : 0;
    if (angles != nullptr && !std::isfinite(angles->degrees[i])) {
      return NotFinite(i, "the angle", angles->degrees[i]);
    }
    if (angles == nullptr && (index < 0 || index >= set.count)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "sample ", i, ": there is no reticle ", index, "; the set has ",
          set.count > 0 ? absl::StrCat("0 to ", set.count - 1) : "none, and takes only angles"));
    }
    next = index + 1 == set.count ? 0 : index + 1;

    const SubpixelOffset offset{samples.dx.empty() ? 0 : samples.dx[i],
                                samples.dy.empty() ? 0 : samples.dy[i]};
    if (!std::isfinite(offset.dx)) return NotFinite(i, "dx", offset.dx);
    if (!std::isfinite(offset.dy)) return NotFinite(i, "dy", offset.dy);
    const auto [x, s] = SplitOffset(offset.dx);
    const auto [y, t] = SplitOffset(offset.dy);
    const Placement at{index, rows.centred - y, columns.centred + x};
    if (edge == Edge::kError && !(rows.Inside(at.top - (t != 0 ? 1 : 0), at.top) &&
                                  columns.Inside(at.left, at.left + (s != 0 ? 1 : 0)))) {
      return LeavesScene(i, offset, set.reticle, scene);
    }
    corners[i] = {at, {.s = s, .t = t}};
  }
  return corners;
}

}  // namespace

absl::StatusOr<PlacedSamples> PlaceSamples(const SampleList& samples, SetShape set, Shape scene,
                                           Edge edge, const Limits& limits, NeighbourOrder order) {
  if (std::holds_alternative<std::monostate>(samples.masks)) {
    return absl::InvalidArgumentError("the samples have no range, indices or angles");
  }
  const int64_t count = samples.count();
  RETICLE_RETURN_IF_ERROR(CheckSampleCount(count, limits));
  RETICLE_RETURN_IF_ERROR(CheckOneEach("dx", samples.dx.size(), count, "samples"));
  RETICLE_RETURN_IF_ERROR(CheckOneEach("dy", samples.dy.size(), count, "samples"));
  RETICLE_ASSIGN_OR_RETURN(const std::vector<Corner> corners,
                           FindCorners(samples, set, scene, edge));

  int64_t neighbours = 0;
  for (const Corner& corner : corners) neighbours += corner.blend.neighbours();
  const std::span<const double> degrees = samples.degrees();
  PlacedSamples placed;
  placed.placements.reserve(neighbours);
  for (int64_t first = 0, end = 0; first < count; first = end) {
    const Blend& blend = corners[first].blend;
    do {
      ++end;
    } while (order == NeighbourOrder::kByOffset && end < count &&
             corners[end].SameOffset(corners[first]));
    for (int64_t i = first; i < end && neighbours > count; ++i) {
      placed.blends.push_back({static_cast<int32_t>(std::ssize(placed.placements) + i - first),
                               static_cast<int32_t>(end - first), blend.s, blend.t});
    }
    for (int neighbour = 0; neighbour < blend.neighbours(); ++neighbour) {
      for (int64_t i = first; i < end; ++i) {
        const Placement& at = corners[i].at;
        placed.placements.push_back(
            {at.reticle,
             std::clamp(at.top - neighbour / blend.across(), -set.reticle.height, scene.height),
             std::clamp(at.left + neighbour % blend.across(), -set.reticle.width, scene.width)});
        if (!degrees.empty()) placed.degrees.push_back(degrees[i]);
      }
    }
  }
  return placed;
}

size_t CountAtFirstAngle(std::span<const double> degrees) {
  size_t count = 1;
  while (count < kMostNeighbours && count < degrees.size() && degrees[count] == degrees[0]) ++count;
  return count;
}

std::vector<Rect> WindowsOf(std::span<const Placement> placements, Shape reticle) {
  std::vector<Rect> windows;
  for (const Placement& at : placements) {
    const Rect window{at.top, at.left, reticle.height, reticle.width};
    if (windows.empty() || windows.back() != window) windows.push_back(window);
  }
  return windows;
}

}  // namespace reticle
