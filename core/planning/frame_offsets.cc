#include "core/planning/frame_offsets.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// No frame's offset brings a sample that is further out than this back into a scene.
double WithinReach(double offset) {
  return std::clamp(offset, -4 * kMaxFrameOffset, 4 * kMaxFrameOffset);
}

absl::Status CheckFrameOffset(const char* name, double offset) {
  if (std::abs(offset) <= kMaxFrameOffset) return absl::OkStatus();
  const std::string value = absl::StrCat("its ", name, " is ", offset);
  if (!std::isfinite(offset)) return absl::InvalidArgumentError(value);
  return absl::InvalidArgumentError(absl::StrCat(value, "; a frame's offset may be at most ",
                                                 static_cast<int64_t>(kMaxFrameOffset), " pixels"));
}

}  // namespace

SampleList WithFrameOffset(SampleList samples, SubpixelOffset offset) {
  const StandardFloatEnvironment environment;
  for (const auto& [list, more] : {std::pair(&samples.dx, offset.dx), {&samples.dy, offset.dy}}) {
    list->resize(samples.count());
    for (double& own : *list) own += more;
  }
  return samples;
}

absl::StatusOr<FrameOffsets> FrameOffsets::For(const SampleList& samples, const SetOutline& set,
                                               Shape scene, Edge edge, const Limits& limits) {
  RETICLE_RETURN_IF_ERROR(PlaceSamples(samples, set, scene, Edge::kZero, limits).status());
  FrameOffsets made(set, scene, edge);
  RETICLE_ASSIGN_OR_RETURN(made.placed_,
                           PlaceSamples({.masks = samples.masks}, set, scene, Edge::kZero, limits));
  made.samples_ = WithFrameOffset(samples, {});
  const auto add = [](double offset, std::vector<Along>& list) {
    const Along along{WithinReach(offset), SplitOffset(WithinReach(offset)).whole};
    if (list.empty() || list.back() != along) list.push_back(along);
    return along.whole;
  };
  for (size_t i = 0; i < made.placed_.placements.size(); ++i) {
    Placement& at = made.placed_.placements[i];
    at.left += add(made.samples_.dx[i], made.xs_);
    at.top -= add(made.samples_.dy[i], made.ys_);
    made.reach_ = BoxAround(made.reach_, Swept(set.BoxOf(at.reticle), {at.top, at.left, 1, 1}));
  }
  return made;
}

Rect FrameOffsets::ShiftsOf(SubpixelOffset offset) const {
  const auto range_of = [](std::span<const Along> samples, double more) {
    if (samples.empty()) return std::pair(0, 0);
    std::pair range(INT32_MAX, INT32_MIN);
    for (const Along& along : samples) {
      const auto [whole, fraction] = SplitOffset(along.offset + more);
      range = {std::min(range.first, whole - along.whole),
               std::max(range.second, whole - along.whole + (fraction == 0 ? 0 : 1))};
    }
    return range;
  };
  const auto [left, right] = range_of(xs_, offset.dx);
  const auto [lowest, highest] = range_of(ys_, offset.dy);
  return {-highest, left, highest - lowest + 1, right - left + 1};
}

absl::Status FrameOffsets::Check(std::span<const SubpixelOffset> offsets,
                                 int64_t first_frame) const {
  const StandardFloatEnvironment environment;
  const bool may_leave = edge_ == Edge::kError && reach_.pixels() > 0;
  const auto check = [&](SubpixelOffset offset) -> absl::Status {
    RETICLE_RETURN_IF_ERROR(CheckFrameOffset("dx", offset.dx));
    RETICLE_RETURN_IF_ERROR(CheckFrameOffset("dy", offset.dy));
    // Not every sample reads every view, so only placing them all can tell.
    return PlaceSamples(WithFrameOffset(samples_, offset), set_, scene_, edge_, WidestLimits())
        .status();
  };
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const auto [dx, dy] = offsets[i];
    if (std::abs(dx) <= kMaxFrameOffset && std::abs(dy) <= kMaxFrameOffset &&
        (!may_leave || Contains(scene_, Swept(reach_, ShiftsOf(offsets[i]))))) {
      continue;
    }
    if (const absl::Status bad = check(offsets[i]); !bad.ok()) {
      return {bad.code(), absl::StrCat("frame ", first_frame + i, ": ", bad.message())};
    }
  }
  return absl::OkStatus();
}

std::vector<FrameViews> FrameOffsets::ViewsOf(std::span<const SubpixelOffset> offsets) const {
  const StandardFloatEnvironment environment;
  std::vector<FrameViews> frames(offsets.size());
  int64_t views = 0;
  for (size_t i = 0; i < offsets.size(); ++i) {
    const Rect shifts = ShiftsOf(offsets[i]);
    frames[i] = {offsets[i], shifts, std::exchange(views, views + shifts.pixels())};
  }
  return frames;
}

std::vector<SubpixelOffset> FrameOffsets::SampleOffsets() const {
  std::vector<SubpixelOffset> offsets(samples_.count());
  for (size_t i = 0; i < offsets.size(); ++i)
    offsets[i] = {WithinReach(samples_.dx[i]), WithinReach(samples_.dy[i])};
  return offsets;
}

void BlendViews(std::span<const FrameViews> frames, std::span<const SubpixelOffset> samples,
                const double* sums, double* radiances, int64_t pitch) {
  const StandardFloatEnvironment environment;
  const int64_t count = std::ssize(samples);
  for (int64_t frame = 0; frame < std::ssize(frames); ++frame) {
    const double* const own = sums + (frames[frame].first - frames[0].first) * count;
    for (int64_t i = 0; i < count;) {
      const ViewBlend blend(samples[i], frames[frame], count);
      do {
        radiances[frame * pitch + i] = blend(own + i);
        ++i;
      } while (i < count && samples[i] == samples[i - 1]);
    }
  }
}

}  // namespace reticle
