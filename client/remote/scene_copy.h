#ifndef RETICLE_CLIENT_REMOTE_SCENE_COPY_H_
#define RETICLE_CLIENT_REMOTE_SCENE_COPY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/model/scene_layout.h"
#include "core/planning/change_finder.h"
#include "core/planning/stale_cells.h"

namespace reticle::client {

// The client's copy of the scene as the node will have it once every frame sent has arrived. It
// starts dark. It is compared with the caller's scene as bytes, cell by cell, and only where that
// may have changed and is about to be read.
class SceneCopy {
 public:
  explicit SceneCopy(SceneLayout layout);

  SceneLayout layout() const { return layout_; }
  const std::byte* pixels() const { return pixels_.data(); }

  // What has to be sent for the node to have `scene` under all the windows, which may reach outside
  // it. The rectangles do not overlap, and are merged if there would be over `max_rects`. The
  // caller must then pass them to Update or UpdateFirstRows.
  std::vector<Rect> FindChanges(const SceneView& scene, std::span<const Rect> windows,
                                int64_t max_rects);

  void Update(const std::byte* scene, std::span<const Rect> rects);

  // Takes the node's scene to be unknown, so that each cell is sent when it is next read.
  void Forget();

  // Puts back what the last Update overwrote.
  void Undo(const Edits& overwritten);

  // Whether the last two searches each found every cell that was read to differ in its first row.
  // Keeping a copy of such a scene is unlikely to save sending a byte.
  bool AllIsChanging() const { return searches_with_all_changed_ >= 2; }

  // A cheaper Update for such a scene. It keeps only the first row of each cell, which is enough to
  // tell whether all is still changing. Each of these cells is sent again when it is next read.
  void UpdateFirstRows(const std::byte* scene, std::span<const Rect> rects);

 private:
  using Run = StaleCells::Run;

  // Adds the parts of `run` that must be sent to changed_. Returns how many of its cells differ in
  // their first row.
  int32_t Compare(const std::byte* scene, Run run);
  void SetPartial(std::span<const Rect> rects, bool partial);

  const SceneLayout layout_;
  std::vector<std::byte> pixels_;
  StaleCells stale_;
  // For each cell, whether no more than its first row is up to date. Such a cell is always stale.
  std::vector<uint8_t> partial_;
  int searches_with_all_changed_ = 0;  // In a row, up to 2.

  // Kept between calls only to save allocations.
  BandComparison band_;
  std::vector<Run> changed_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_SCENE_COPY_H_
