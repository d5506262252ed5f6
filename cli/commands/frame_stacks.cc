#include "cli/commands/frame_stacks.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <tuple>

#include "core/planning/frame_offsets.h"
#include "core/planning/offsets.h"

namespace reticle::cli {
namespace {

constexpr double kOffsetStep = 0x1p-32;  // RoundOffset gives multiples of this.
// Stacks that are shorter than this, on average, are no quicker than their frames one by one.
constexpr int64_t kLeastStackFrames = 4;

using Offsets = std::span<const SubpixelOffset>;

// Finds a shift along one axis that, added to each of `base`, rounds just as each of `wanted` does.
//
// A table holds sums such as position + drift that have already been rounded, to float64 or to
// decimals. So the plain difference can put a few samples one step off, and is then corrected by
// bisection, since a larger shift never gives a smaller offset.
std::optional<double> FindShift(Offsets base, Offsets wanted, double SubpixelOffset::* axis) {
  if (base.empty()) return 0;
  const double difference = wanted[0].*axis - base[0].*axis;
  double low = difference - 2 * kOffsetStep;
  double high = difference + 2 * kOffsetStep;
  const double whole = std::round(difference);  // Whole offsets are the quickest to compute.
  for (double shift = whole > low && whole < high ? whole : difference;
       shift > low && shift < high;) {
    bool is_under = false;
    bool is_over = false;
    for (size_t i = 0; i < base.size(); ++i) {
      const double miss = RoundOffset(base[i].*axis + shift) - RoundOffset(wanted[i].*axis);
      is_under = is_under || miss < 0;
      is_over = is_over || miss > 0;
    }
    if (!is_under && !is_over) return shift;
    if ((is_under && is_over) || high - low < kOffsetStep * kOffsetStep) break;
    (is_under ? low : high) = shift;
    shift = std::midpoint(low, high);
  }
  return std::nullopt;
}

std::optional<SubpixelOffset> FindFrameOffset(Offsets base, Offsets wanted) {
  const std::optional<double> dx = FindShift(base, wanted, &SubpixelOffset::dx);
  const std::optional<double> dy = FindShift(base, wanted, &SubpixelOffset::dy);
  if (!dx || !dy || !CanBeFrameOffset({*dx, *dy})) return std::nullopt;
  return SubpixelOffset{*dx, *dy};
}

}  // namespace

bool HaveSameMasks(const Samples& a, const Samples& b) {
  return std::tie(a.first, a.count, a.indices, a.degrees) ==
         std::tie(b.first, b.count, b.indices, b.degrees);
}

bool CanBeFrameOffset(SubpixelOffset offset) {
  return std::max(std::abs(offset.dx), std::abs(offset.dy)) <= kMaxFrameOffset;
}

std::vector<FrameStack> FindStacks(int64_t frames, absl::FunctionRef<Samples(int64_t)> samples_of) {
  std::vector<FrameStack> stacks = {{0, 1, samples_of(0), {SubpixelOffset{}}}};
  for (int64_t frame = 1; frame < frames; ++frame) {
    FrameStack& stack = stacks.back();
    Samples samples = samples_of(frame);
    if (!HaveSameMasks(samples, stack.samples)) return {};
    if (const auto offset =
            FindFrameOffset(stack.samples.subpixel_offsets, samples.subpixel_offsets)) {
      stack.offsets.push_back(*offset);
      ++stack.frames;
      continue;
    }
    if (std::ssize(stacks) >= frames / kLeastStackFrames) return {};
    stacks.push_back({frame, 1, std::move(samples), {SubpixelOffset{}}});
  }
  for (FrameStack& stack : stacks) {
    if (std::ranges::count(stack.offsets, SubpixelOffset{}) == stack.frames) stack.offsets.clear();
  }
  return stacks;
}

}  // namespace reticle::cli
