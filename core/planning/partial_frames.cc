#include "core/planning/partial_frames.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace reticle {
namespace {

// Copying one more run takes about as long as sending this many bytes.
constexpr int64_t kRunCostBytes = 32;
// With more rows of windows than this, the search would take longer than it could save.
constexpr int64_t kMostWindowRows = 1 << 20;

// A bit for each pixel of a scene, in reading order.
class PixelBits {
 public:
  explicit PixelBits(int64_t pixels) : size_(pixels), words_(CeilDiv(pixels, kBits)) {}

  void Set(int64_t first, int64_t end) {
    for (int64_t count = 0; first < end; first += count) {
      count = std::min(end - first, kBits - first % kBits);
      words_[first / kBits] |= ~uint64_t{0} >> (kBits - count) << first % kBits;
    }
  }

  // The first pixel from `from` on whose bit is `value`, or else the number of pixels.
  int64_t Find(int64_t from, bool value) const {
    for (; from < size_; from += kBits - from % kBits) {
      const uint64_t word = (value ? words_[from / kBits] : ~words_[from / kBits]) >> from % kBits;
      if (word != 0) return std::min(size_, from + std::countr_zero(word));
    }
    return size_;
  }

 private:
  static constexpr int64_t kBits = 64;

  int64_t size_;
  std::vector<uint64_t> words_;
};

}  // namespace

std::vector<Rect> StackWindows(std::span<const Placement> placements, const SetOutline& set,
                               std::span<const FrameViews> frames) {
  std::vector<Rect> windows = WindowsOf(placements, set, /*window_cost=*/0);
  if (frames.empty()) return windows;
  Rect shifts;
  for (const FrameViews& frame : frames) shifts = BoxAround(shifts, frame.shifts);
  for (Rect& window : windows) window = Swept(window, shifts);
  return windows;
}

std::vector<PixelRun> RunsWorthSending(std::span<const Rect> windows, SceneLayout scene) {
  const int64_t pixels = scene.shape.pixels();
  const Rect whole = {0, 0, scene.shape.height, scene.shape.width};
  const auto inside = [&](Rect window) { return Intersection(window, whole); };
  int64_t rows = 0;
  for (const Rect& window : windows) {
    rows += inside(window).height;
    if (2 * inside(window).pixels() > pixels || rows > kMostWindowRows) return {};
  }
  PixelBits read(pixels);
  for (const Rect& window : windows) {
    const Rect rect = inside(window);
    for (int64_t row = rect.top; row < rect.top + rect.height; ++row)
      read.Set(row * whole.width + rect.left, row * whole.width + rect.left + rect.width);
  }
  if (rows == 0) read.Set(0, 1);  // No runs would mean whole frames.

  std::vector<PixelRun> runs;
  for (int64_t first = 0, end = 0; (first = read.Find(end, true)) < pixels;) {
    const bool joins = !runs.empty() && (first - end) * scene.pixel_bytes() <= kRunCostBytes / 2;
    if (!joins) runs.push_back({static_cast<int32_t>(first)});
    end = read.Find(first, false);
    runs.back().count = static_cast<int32_t>(end - runs.back().first);
    if (std::ssize(runs) > kMaxStackRuns) return {};
  }
  const int64_t cost = PixelsIn(runs) * scene.pixel_bytes() + std::ssize(runs) * kRunCostBytes;
  return 2 * cost <= scene.bytes() ? runs : std::vector<PixelRun>();
}

void PackRuns(const std::byte* frame, std::span<const PixelRun> runs, int pixel_bytes,
              std::byte* to) {
  constexpr size_t kRunsAhead = 16;
  for (size_t i = 0; i < runs.size(); ++i) {
    const PixelRun later = runs[std::min(i + kRunsAhead, runs.size() - 1)];
    __builtin_prefetch(frame + int64_t{later.first} * pixel_bytes);
    const int64_t bytes = int64_t{runs[i].count} * pixel_bytes;
    std::memcpy(to, frame + int64_t{runs[i].first} * pixel_bytes, bytes);
    to += bytes;
  }
}

}  // namespace reticle
