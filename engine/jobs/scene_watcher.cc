#include "engine/jobs/scene_watcher.h"

#include <algorithm>
#include <cstring>

#include "core/numerics/summation.h"

namespace reticle::engine {
namespace {

constexpr Shape kWatchedCell{kTileRows, 32};
constexpr int kFirstSpots = 4;

}  // namespace

SceneWatcher::SceneWatcher(SceneLayout layout, Budget& host_memory)
    : layout_(layout), host_memory_(host_memory), finder_(layout, kWatchedCell) {}

std::optional<std::span<const Rect>> SceneWatcher::Changes(const SceneView& scene,
                                                           bool worth_searching) {
  // The caller's rectangles may miss some changes, so the copy is not updated from them. The next
  // scene without rectangles therefore counts as all new.
  if (scene.changed || !worth_searching) {
    finder_.Skip();
    return scene.changed;
  }
  const auto should_copy = [&] {
    if (!SeemsStill(scene.pixels)) return false;
    if (!copy_reservation_) copy_reservation_ = host_memory_.TryReserve("", layout_.bytes());
    return copy_reservation_ != nullptr;
  };
  // Once half of the tiles have changed, their kept sums save nothing.
  int64_t tiles_left = TileCount(layout_.shape) / 2;
  return finder_.Find(scene.pixels, should_copy, [&](Rect changed) {
    tiles_left -= CeilDiv(changed.width, kTileColumns);
    return tiles_left >= 0;
  });
}

bool SceneWatcher::SeemsStill(const std::byte* scene) {
  const int64_t size = std::min(kSpotBytes, layout_.bytes());
  int same = 0;
  // Each spot is a cache miss, so if the first few have all changed, the rest are not looked at.
  for (int i = 0; i < kSpots && (i < kFirstSpots || same > 0); ++i) {
    // Multiples of the golden ratio, in 16 bits, spread the spots over rows and columns alike.
    const std::byte* spot = scene + (layout_.bytes() - size) * ((i + 1) * 40503 % 65536) / 65536;
    same += std::memcmp(spot, spots_[i].data(), size) == 0 ? 1 : 0;
    std::memcpy(spots_[i].data(), spot, size);
  }
  return same > kSpots / 2;
}

}  // namespace reticle::engine
