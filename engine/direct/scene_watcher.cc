#include "engine/direct/scene_watcher.h"

#include <algorithm>
#include <cstring>

#include "core/numerics/summation.h"
#include "core/planning/stale_cells.h"

namespace reticle::engine {
namespace {

// Changes are found to the row, and to this many columns.
constexpr int32_t kWatchedColumns = 32;
constexpr int kFirstProbes = 4;
constexpr int kLongestWait = 256;

}  // namespace

std::optional<std::span<const Rect>> SceneWatcher::Changes(const SceneView& scene,
                                                           bool worth_searching) {
  const bool can_compare = std::exchange(copy_is_current_, false);
  // If the caller's rectangles are false, sums are made of pixels that the copy never had. So the
  // next scene without any is not compared, but taken as all new.
  if (scene.changed) return scene.changed;
  if (!worth_searching) return std::nullopt;
  if (!can_compare) {
    const bool still = SeemsStill(scene.pixels);
    frames_to_wait_ = std::max(frames_to_wait_ - 1, 0);
    if (still && frames_to_wait_ == 0) TakeCopy(scene.pixels);
    return std::nullopt;
  }
  if (!Compare(scene.pixels)) {
    frames_to_wait_ = next_wait_;
    next_wait_ = std::min(2 * next_wait_, kLongestWait);
    return std::nullopt;
  }
  next_wait_ = std::max(next_wait_ - 1, 1);
  layout_.ForEachRun(changed_, [&](int64_t offset, int64_t size) {
    std::memcpy(&copy_[offset], scene.pixels + offset, size);
  });
  copy_is_current_ = true;
  return changed_;
}

bool SceneWatcher::SeemsStill(const std::byte* scene) {
  const int64_t size = std::min(kProbeBytes, layout_.bytes());
  int same = 0;
  // Each probe is a cache miss, so if the first few have all changed, the rest are not looked at.
  for (int i = 0; i < kProbes && (i < kFirstProbes || same > 0); ++i) {
    // Multiples of the golden ratio, in 16 bits, spread the probes over rows and columns alike.
    const std::byte* probed = scene + (layout_.bytes() - size) * ((i + 1) * 40503 % 65536) / 65536;
    same += std::memcmp(probed, probes_[i].data(), size) == 0 ? 1 : 0;
    std::memcpy(probes_[i].data(), probed, size);
  }
  return same > kProbes / 2;
}

void SceneWatcher::TakeCopy(const std::byte* scene) {
  if (reservation_ == nullptr) reservation_ = host_memory_.TryReserve("", layout_.bytes());
  if (reservation_ == nullptr) return;
  copy_.assign(scene, scene + layout_.bytes());
  copy_is_current_ = true;
}

bool SceneWatcher::Compare(const std::byte* scene) {
  changed_.clear();
  const int32_t height = layout_.shape.height;
  int64_t tiles_left = TileCount(layout_.shape) / 2;
  for (int32_t top = 0; top < height && tiles_left >= 0; top += kTileRows) {
    const int32_t bottom = std::min(top + kTileRows, height);
    const int64_t start = top * layout_.pitch();
    if (std::memcmp(scene + start, &copy_[start], (bottom - top) * layout_.pitch()) == 0) continue;
    tiles_left -= CompareBand(scene, top, bottom);
  }
  return tiles_left >= 0;
}

int64_t SceneWatcher::CompareBand(const std::byte* scene, int32_t top, int32_t bottom) {
  const int32_t width = layout_.shape.width;
  const auto differ = [&](int32_t row, int32_t left, int32_t columns) {
    const int64_t at = row * layout_.pitch() + int64_t{left} * layout_.pixel_bytes;
    const int64_t size = int64_t{std::min(columns, width - left)} * layout_.pixel_bytes;
    return std::memcmp(scene + at, &copy_[at], size) != 0;
  };
  const auto cells = static_cast<int32_t>(CeilDiv(width, kWatchedColumns));
  cell_differs_.assign(cells, 0);
  int32_t first_row = bottom;
  int32_t last_row = top;
  for (int32_t row = top; row < bottom; ++row) {
    if (!differ(row, 0, width)) continue;
    first_row = std::min(first_row, row);
    last_row = row;
    for (int32_t cell = 0; cell < cells; ++cell) {
      if (cell_differs_[cell] == 0 && differ(row, cell * kWatchedColumns, kWatchedColumns))
        cell_differs_[cell] = 1;
    }
  }
  std::vector<StaleCells::Run> runs;
  StaleCells::AddRuns(
      {top, 0, cells}, [&](int32_t cell) { return cell_differs_[cell] != 0; }, runs);
  int64_t tiles = 0;
  for (const StaleCells::Run& run : runs) {
    const int32_t left = run.first * kWatchedColumns;
    changed_.push_back({first_row, left, last_row + 1 - first_row,
                        std::min(run.end * kWatchedColumns, width) - left});
    tiles += CeilDiv(changed_.back().width, kTileColumns);
  }
  return tiles;
}

}  // namespace reticle::engine
