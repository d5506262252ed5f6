#ifndef RETICLE_ENGINE_JOBS_SCENE_WATCHER_H_
#define RETICLE_ENGINE_JOBS_SCENE_WATCHER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/planning/change_finder.h"
#include "engine/budget.h"

namespace reticle::engine {

// Finds where the scene of a caller in this process has changed. A search needs a copy of the
// previous scene, so it takes one only when a few spots that it watches have stayed the same.
class SceneWatcher {
 public:
  // The copy counts against `host_memory`. If it does not fit there, nothing is searched.
  SceneWatcher(SceneLayout layout, Budget& host_memory);

  PixelType type() const { return layout_.type; }

  // Call this for every frame. It returns the caller's rectangles, if there are any, and otherwise
  // those that it finds, which last until the next call. Nullopt means that any pixel may have
  // changed. It searches only if `worth_searching`.
  std::optional<std::span<const Rect>> Changes(const SceneView& scene, bool worth_searching);

 private:
  static constexpr int kSpots = 32;
  static constexpr int64_t kSpotBytes = 32;

  // Whether most of the spots are as they were at the last call.
  bool SeemsStill(const std::byte* scene);

  const SceneLayout layout_;
  Budget& host_memory_;
  std::array<std::array<std::byte, kSpotBytes>, kSpots> spots_{};
  Budget::Reservation copy_reservation_;
  ChangeFinder finder_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_SCENE_WATCHER_H_
