#ifndef RETICLE_ENGINE_DIRECT_SCENE_WATCHER_H_
#define RETICLE_ENGINE_DIRECT_SCENE_WATCHER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/model/scene_layout.h"
#include "engine/budget.h"

namespace reticle::engine {

// Finds where a caller's scene has changed, by comparing it with a copy of the one before. While
// most of it is changing that would be wasted, so then there is no copy, and only a few pixels are
// watched for signs of stillness.
class SceneWatcher {
 public:
  // The copy counts against `host_memory`, and is done without if it does not fit.
  SceneWatcher(SceneLayout layout, Budget& host_memory)
      : layout_(layout), host_memory_(host_memory) {}

  // Call it for every frame. It returns the caller's rectangles, if there are any, and otherwise
  // those that it finds, which last until the next call. Nullopt means that any pixel may have
  // changed. It searches only if `worth_searching`.
  std::optional<std::span<const Rect>> Changes(const SceneView& scene, bool worth_searching);

 private:
  static constexpr int kProbes = 32;
  static constexpr int64_t kProbeBytes = 32;

  // Whether most of the probes are as they were in the previous scene.
  bool SeemsStill(const std::byte* scene);
  void TakeCopy(const std::byte* scene);
  // Fills changed_. False if so much has changed that the search was given up.
  bool Compare(const std::byte* scene);
  // Adds the changes in one band of rows, and returns about how many tiles they touch.
  int64_t CompareBand(const std::byte* scene, int32_t top, int32_t bottom);

  const SceneLayout layout_;
  Budget& host_memory_;

  std::array<std::array<std::byte, kProbeBytes>, kProbes> probes_{};
  Budget::Reservation reservation_;
  std::vector<std::byte> copy_;
  bool copy_is_current_ = false;
  // After each search that is given up, twice as many frames pass before the next copy.
  int frames_to_wait_ = 0;
  int next_wait_ = 1;

  std::vector<Rect> changed_;
  std::vector<uint8_t> cell_differs_;  // For each cell of one band.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_DIRECT_SCENE_WATCHER_H_
