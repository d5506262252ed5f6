// Turns each sample's offset into one, two or four windows at whole pixels of the scene.
#include "core/planning/placement.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/model/limit_checks.h"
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

// The whole pixels of a finite offset, and the fraction.
std::pair<int32_t, double> SplitOffset(double offset) {
  constexpr double kFarOutside = 4 * kMaxSide;
  const double near = std::clamp(offset, -kFarOutside, kFarOutside);
  if (const auto whole = static_cast<int32_t>(near); whole == near) return {whole, 0};
  const double rounded = RoundOffset(near);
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

// Adds a sample whose first neighbour is `at`, which may be far outside the scene.
void AddNeighbours(Placement at, Blend blend, Shape reticle, Shape scene, PlacedSamples& placed) {
  blend.first = static_cast<int32_t>(placed.placements.size());
  if (blend.neighbours() > 1 || !placed.blends.empty()) {
    // If this is the first sample between pixels, each earlier one gets a blend of itself alone.
    for (int32_t i = placed.blends.empty() ? 0 : blend.first; i < blend.first; ++i)
      placed.blends.push_back({i});
    placed.blends.push_back(blend);
  }
  for (int up = 0; up < blend.down(); ++up) {
    for (int right = 0; right < blend.across(); ++right) {
      placed.placements.push_back({at.reticle,
                                   std::clamp(at.top - up, -reticle.height, scene.height),
                                   std::clamp(at.left + right, -reticle.width, scene.width)});
    }
  }
}

}  // namespace

absl::StatusOr<PlacedSamples> PlaceSamples(const SampleList& samples, SetShape set, Shape scene,
                                           Edge edge, const Limits& limits) {
  if (std::holds_alternative<std::monostate>(samples.masks)) {
    return absl::InvalidArgumentError("the samples have no range, indices or angles");
  }
  const auto* range = std::get_if<Range>(&samples.masks);
  const auto* indices = std::get_if<Indices>(&samples.masks);
  const auto* angles = std::get_if<Angles>(&samples.masks);
  const int64_t count = samples.count();
  RETICLE_RETURN_IF_ERROR(CheckSampleCount(count, limits));
  RETICLE_RETURN_IF_ERROR(CheckOneEach("dx", samples.dx.size(), count, "samples"));
  RETICLE_RETURN_IF_ERROR(CheckOneEach("dy", samples.dy.size(), count, "samples"));

  const Travel rows(scene.height, set.reticle.height);
  const Travel columns(scene.width, set.reticle.width);
  PlacedSamples placed;
  placed.placements.reserve(count);
  placed.degrees.reserve(angles != nullptr ? count : 0);
  int32_t next = range != nullptr ? range->first : 0;
  Placement last;
  for (int64_t i = 0; i < count; ++i) {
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

    // Samples often share an offset, as in a spin scan. If it is whole, it is placed only once.
    const bool same_offset = i > 0 && (samples.dx.empty() || samples.dx[i] == samples.dx[i - 1]) &&
                             (samples.dy.empty() || samples.dy[i] == samples.dy[i - 1]);
    if (same_offset && placed.blends.empty() && angles == nullptr) {
      placed.placements.push_back({index, last.top, last.left});
      continue;
    }

    const SubpixelOffset offset{samples.dx.empty() ? 0 : samples.dx[i],
                                samples.dy.empty() ? 0 : samples.dy[i]};
    if (!std::isfinite(offset.dx)) return NotFinite(i, "dx", offset.dx);
    if (!std::isfinite(offset.dy)) return NotFinite(i, "dy", offset.dy);
    const auto [x, s] = SplitOffset(offset.dx);
    const auto [y, t] = SplitOffset(offset.dy);
    const Placement at{index, rows.centred - y, columns.centred + x};
    const Blend blend{.s = s, .t = t};
    if (edge == Edge::kError && !(rows.Inside(at.top + 1 - blend.down(), at.top) &&
                                  columns.Inside(at.left, at.left + blend.across() - 1))) {
      return LeavesScene(i, offset, set.reticle, scene);
    }
    if (blend.neighbours() > 1 && placed.blends.empty()) {
      // The lists get all the room that they can need, since growing could leave them twice that.
      const size_t most = placed.placements.size() + kMostNeighbours * (count - i);
      placed.placements.reserve(most);
      placed.degrees.reserve(angles != nullptr ? most : 0);
      placed.blends.reserve(count);
    }
    AddNeighbours(at, blend, set.reticle, scene, placed);
    last = placed.placements.back();
    if (angles != nullptr) placed.degrees.resize(placed.placements.size(), angles->degrees[i]);
  }
  return placed;
}

void GroupByOffset(PlacedSamples& placed) {
  if (placed.blends.empty()) return;
  const std::vector<Placement> by_sample = placed.placements;
  const auto offset_of = [&](const Blend& blend) {
    return std::tuple(by_sample[blend.first].top, by_sample[blend.first].left, blend.s, blend.t);
  };
  for (auto first = placed.blends.begin(); first != placed.blends.end();) {
    const auto end = std::find_if(first, placed.blends.end(), [&](const Blend& blend) {
      return offset_of(blend) != offset_of(*first);
    });
    const auto samples = static_cast<int32_t>(end - first);
    for (int32_t place = first->first; first != end; ++first, ++place) {
      for (int i = 0; i < first->neighbours(); ++i) {
        placed.placements[place + i * samples] = by_sample[first->first + i];
      }
      *first = {place, samples, first->s, first->t};
    }
  }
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
