#include "client/remote/scene_copy.h"

#include <algorithm>
#include <cstring>

#include "client/remote/edits.h"

namespace reticle::client {

SceneCopy::SceneCopy(SceneLayout layout)
    : layout_(layout),
      pixels_(layout.bytes()),
      stale_(layout.shape),
      partial_(stale_.grid().pixels()),
      band_(layout, StaleCells::kSide) {}

std::vector<Rect> SceneCopy::FindChanges(const SceneView& scene, std::span<const Rect> windows,
                                         int64_t max_rects) {
  stale_.Mark(scene.changed);
  const StaleCells::Taken read = stale_.Take(windows);
  changed_.clear();
  int64_t first_rows_changed = 0;
  for (const Run& run : read.runs) first_rows_changed += Compare(scene.pixels, run);
  const bool all_changed = first_rows_changed > 0 && first_rows_changed == read.cells_read;
  searches_with_all_changed_ = all_changed ? std::min(searches_with_all_changed_ + 1, 2) : 0;

  std::vector<Rect> rects = stale_.ToRects(changed_);
  if (std::ssize(rects) <= max_rects) return rects;

  // There are too many rectangles, so each row of cells is sent as one run, unchanged cells
  // included.
  size_t last = 0;
  for (const Run& run : changed_) {
    if (run.row != changed_[last].row) changed_[++last] = run;
    changed_[last].end = run.end;
  }
  changed_.resize(last + 1);
  return stale_.ToRects(changed_);
}

int32_t SceneCopy::Compare(const std::byte* scene, Run run) {
  const int32_t top = run.row * StaleCells::kSide;
  const int32_t bottom = std::min(top + StaleCells::kSide, layout_.shape.height);
  band_.Start(run);
  band_.CompareRow(scene, pixels(), top);
  const int32_t in_first_row = band_.marked();
  for (int32_t cell = run.first; cell < run.end; ++cell) {
    if (partial_[int64_t{run.row} * stale_.grid().width + cell] != 0) band_.Mark(cell);
  }
  for (int32_t row = top + 1; row < bottom && band_.marked() < run.end - run.first; ++row) {
    band_.CompareRow(scene, pixels(), row);
  }
  band_.AddRuns(changed_);
  return in_first_row;
}

void SceneCopy::SetPartial(std::span<const Rect> rects, bool partial) {
  for (const Rect& rect : rects) {
    const Rect cells = stale_.CellsUnder(rect);
    for (int64_t row = cells.top; row < cells.top + cells.height; ++row) {
      std::fill_n(&partial_[row * stale_.grid().width + cells.left], cells.width, partial);
    }
  }
}

void SceneCopy::Forget() {
  std::ranges::fill(partial_, true);
  stale_.Mark(std::nullopt);
}

void SceneCopy::UpdateFirstRows(const std::byte* scene, std::span<const Rect> rects) {
  SetPartial(rects, true);
  stale_.Mark(rects);
  for (const Rect& rect : rects) {
    for (int64_t row = rect.top; row < rect.top + rect.height; row += StaleCells::kSide) {
      const int64_t at = row * layout_.pitch() + int64_t{rect.left} * layout_.pixel_bytes();
      std::memcpy(pixels_.data() + at, scene + at, int64_t{rect.width} * layout_.pixel_bytes());
    }
  }
}

void SceneCopy::Update(const std::byte* scene, std::span<const Rect> rects) {
  SetPartial(rects, false);
  layout_.CopyRects(rects, scene, pixels_.data());
}

void SceneCopy::Undo(const Edits& overwritten) { Apply(layout_, overwritten, pixels_.data()); }

}  // namespace reticle::client
