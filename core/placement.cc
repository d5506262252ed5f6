#include "core/placement.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/limit_checks.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// The offsets along one axis that keep a reticle inside the scene.
struct Travel {
  int64_t centred;  // The reticle's first row or column at offset 0.
  int64_t slack;    // Negative if the reticle is the larger.

  // The shift rounds down, where a division would round towards zero.
  Travel(int32_t scene, int32_t reticle)
      : centred((int64_t{scene} - reticle) >> 1), slack(int64_t{scene} - reticle) {}

  bool Inside(int64_t position) const { return position >= 0 && position <= slack; }
};

absl::Status LeavesScene(int64_t sample, Offset offset, Shape reticle, Shape scene) {
  const Travel rows(scene.height, reticle.height);
  const Travel columns(scene.width, reticle.width);
  const std::string room =
      rows.slack < 0 || columns.slack < 0
          ? "it does not fit at any offset"
          : absl::StrCat("dx may be ", -columns.centred, " to ", columns.slack - columns.centred,
                         " and dy ", rows.centred - rows.slack, " to ", rows.centred);
  return absl::InvalidArgumentError(absl::StrCat(
      "sample ", sample, ": at dx = ", offset.dx, ", dy = ", offset.dy, " the ", ToString(reticle),
      " reticle leaves the ", ToString(scene), " scene; ", room, ", unless edge = zero"));
}

absl::Status CheckOffsetCount(const char* name, size_t offsets, int64_t samples) {
  if (offsets == 0 || static_cast<int64_t>(offsets) == samples) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(offsets, " values of ", name, " for ", samples,
                                                 " samples; give one each, or none"));
}

}  // namespace

absl::StatusOr<std::vector<Placement>> PlaceSamples(const SampleList& samples, SetShape set,
                                                    Shape scene, Edge edge, const Limits& limits) {
  if (std::holds_alternative<std::monostate>(samples.masks)) {
    return absl::InvalidArgumentError("the samples have no range, indices or angles");
  }
  const auto* range = std::get_if<Range>(&samples.masks);
  const auto* indices = std::get_if<Indices>(&samples.masks);
  const auto* angles = std::get_if<Angles>(&samples.masks);
  const int64_t count = samples.count();
  RETICLE_RETURN_IF_ERROR(CheckSampleCount(count, limits));
  RETICLE_RETURN_IF_ERROR(CheckOffsetCount("dx", samples.dx.size(), count));
  RETICLE_RETURN_IF_ERROR(CheckOffsetCount("dy", samples.dy.size(), count));

  const Travel rows(scene.height, set.reticle.height);
  const Travel columns(scene.width, set.reticle.width);
  std::vector<Placement> placements;
  placements.reserve(count);
  int32_t next = range != nullptr ? range->first : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t index = range != nullptr ? next : indices != nullptr ? indices->values[i] : 0;
    if (angles != nullptr && !std::isfinite(angles->degrees[i])) {
      return absl::InvalidArgumentError(
          absl::StrCat("sample ", i, ": the angle is ", angles->degrees[i]));
    }
    if (angles == nullptr && (index < 0 || index >= set.count)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "sample ", i, ": there is no reticle ", index, "; the set has ",
          set.count > 0 ? absl::StrCat("0 to ", set.count - 1) : "none, and takes only angles"));
    }
    next = index + 1 == set.count ? 0 : index + 1;

    const Offset offset{samples.dx.empty() ? 0 : samples.dx[i],
                        samples.dy.empty() ? 0 : samples.dy[i]};
    const int64_t top = rows.centred - offset.dy;
    const int64_t left = columns.centred + offset.dx;
    if (edge == Edge::kError && !(rows.Inside(top) && columns.Inside(left))) {
      return LeavesScene(i, offset, set.reticle, scene);
    }
    placements.push_back(
        {index, static_cast<int32_t>(std::clamp<int64_t>(top, -set.reticle.height, scene.height)),
         static_cast<int32_t>(std::clamp<int64_t>(left, -set.reticle.width, scene.width))});
  }
  return placements;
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
