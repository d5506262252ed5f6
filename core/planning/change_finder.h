// Finds where a scene has changed, by comparing its bytes with those of a copy.
#ifndef RETICLE_CORE_PLANNING_CHANGE_FINDER_H_
#define RETICLE_CORE_PLANNING_CHANGE_FINDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/model/scene_layout.h"
#include "core/planning/stale_cells.h"

namespace reticle {

// Finds which cells differ in one band of a scene. The caller gives it the band's rows one at a
// time, and so can stop early.
class BandComparison {
 public:
  BandComparison(SceneLayout layout, int32_t cell_width)
      : pitch_(layout.pitch()), cell_bytes_(int64_t{cell_width} * layout.pixel_bytes()) {}

  // Begins a band of these cells, none of which is yet known to differ.
  void Start(StaleCells::Run cells);
  // Marks the cells that differ in this row of pixels, and returns whether any does.
  bool CompareRow(const std::byte* scene, const std::byte* copy, int32_t row);
  void Mark(int32_t cell);

  int32_t marked() const { return marked_count_; }
  // Adds each run of marked cells to `runs`.
  void AddRuns(std::vector<StaleCells::Run>& runs) const;

 private:
  const int64_t pitch_;
  const int64_t cell_bytes_;
  StaleCells::Run cells_{};
  std::vector<uint8_t> marked_;  // For each of cells_.
  int32_t marked_count_ = 0;
};

// Finds the rectangles in which each scene differs from the one before. That is wasted while most
// of the scene is changing, so after each search that is given up, twice as many scenes pass before
// the next copy is taken.
class ChangeFinder {
 public:
  // A rectangle is some cells of one band, less the rows at its top and bottom that are the same.
  ChangeFinder(SceneLayout layout, Shape cell)
      : layout_(layout), cell_(cell), band_(layout, cell.width) {}

  // Returns rectangles that last until the next call, or nullopt if any pixel may have changed.
  // With no copy of the previous scene, it asks `should_copy` whether to take one of this scene.
  // Otherwise it passes each rectangle to `should_go_on`, and gives up if that returns false.
  std::optional<std::span<const Rect>> Find(const std::byte* scene,
                                            absl::FunctionRef<bool()> should_copy,
                                            absl::FunctionRef<bool(Rect)> should_go_on);

  // Call this in place of Find for a scene that is not searched.
  void Skip() { copy_is_current_ = false; }

 private:
  // Fills changed_, and returns false if it gives up.
  bool Compare(const std::byte* scene, absl::FunctionRef<bool(Rect)> should_go_on);

  const SceneLayout layout_;
  const Shape cell_;
  std::vector<std::byte> copy_;
  bool copy_is_current_ = false;
  int scenes_to_wait_ = 0;
  int next_wait_ = 1;

  BandComparison band_;
  std::vector<StaleCells::Run> runs_;
  std::vector<Rect> changed_;
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_CHANGE_FINDER_H_
