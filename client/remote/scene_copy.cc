#include "client/remote/scene_copy.h"

#include <algorithm>
#include <cstring>

#include "client/remote/edits.h"

namespace reticle::client {

SceneCopy::SceneCopy(SceneLayout layout)
    : layout_(layout),
      pixels_(layout.bytes()),
      stale_(layout.shape),
      partial_(stale_.grid().pixels()) {}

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
  const int64_t cell_bytes = int64_t{StaleCells::kSide} * layout_.pixel_bytes;
  const auto same = [&](int64_t row, int32_t first, int32_t end) {
    const int64_t at = row * layout_.pitch() + first * cell_bytes;
    const int64_t size = std::min(end * cell_bytes, layout_.pitch()) - first * cell_bytes;
    return std::memcmp(scene + at, pixels_.data() + at, size) == 0;
  };
  const int32_t cells = run.end - run.first;
  differs_.assign(cells, 0);
  int32_t differing = 0;
  const auto compare_row = [&](int32_t row) {
    if (same(row, run.first, run.end)) return;
    for (int32_t i = 0; i < cells; ++i) {
      if (differs_[i] != 0 || same(row, run.first + i, run.first + i + 1)) continue;
      differs_[i] = 1;
      ++differing;
    }
  };
  const int32_t top = run.row * StaleCells::kSide;
  compare_row(top);
  const int32_t in_first_row = differing;
  for (int32_t i = 0; i < cells; ++i) {
    if (partial_[int64_t{run.row} * stale_.grid().width + run.first + i] == 0) continue;
    differing += 1 - std::exchange(differs_[i], 1);
  }
  const int32_t bottom = std::min(top + StaleCells::kSide, layout_.shape.height);
  for (int32_t row = top + 1; row < bottom && differing < cells; ++row) compare_row(row);
  StaleCells::AddRuns(
      run, [&](int32_t column) { return differs_[column - run.first] != 0; }, changed_);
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

void SceneCopy::UpdateFirstRows(const std::byte* scene, std::span<const Rect> rects) {
  SetPartial(rects, true);
  stale_.Mark(rects);
  for (const Rect& rect : rects) {
    for (int64_t row = rect.top; row < rect.top + rect.height; row += StaleCells::kSide) {
      const int64_t at = row * layout_.pitch() + int64_t{rect.left} * layout_.pixel_bytes;
      std::memcpy(pixels_.data() + at, scene + at, int64_t{rect.width} * layout_.pixel_bytes);
    }
  }
}

void SceneCopy::Update(const std::byte* scene, std::span<const Rect> rects) {
  SetPartial(rects, false);
  layout_.ForEachRun(rects, [&](int64_t offset, int64_t size) {
    std::memcpy(pixels_.data() + offset, scene + offset, size);
  });
}

void SceneCopy::Undo(const Edits& overwritten) { Apply(layout_, overwritten, pixels_.data()); }

}  // namespace reticle::client
