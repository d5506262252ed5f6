#ifndef RETICLE_CORE_PLANNING_STALE_CELLS_H_
#define RETICLE_CORE_PLANNING_STALE_CELLS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "reticle/geometry.h"

namespace reticle {

// Tracks where a copy of a scene may differ from the caller's, in square cells. A cell stays stale
// until a sample is about to read it, so changes that nothing reads are never copied.
class StaleCells {
 public:
  static constexpr int32_t kSide = 16;  // In pixels.

  // The cells from `first` up to `end` in one row of the grid.
  struct Run {
    int32_t row, first, end;
  };

  // Every cell starts stale.
  explicit StaleCells(Shape scene);

  Shape grid() const { return grid_; }

  // Marks the cells under rectangles that are inside the scene; with nullopt, every cell.
  void Mark(std::optional<std::span<const Rect>> changed);

  struct Taken {
    std::span<const Run> runs;  // In reading order. Valid until the next call.
    int64_t cells_read = 0;     // Stale or not. It is not counted if no cell was stale.
  };
  // The stale cells that the windows read, which from now on count as fresh. A window may reach
  // outside the scene.
  Taken Take(std::span<const Rect> windows);

  // The cells under a rectangle of pixels, as a rectangle of cells. Empty if it is outside.
  Rect CellsUnder(Rect rect) const;

  // The pixels of runs that are in reading order. Runs exactly under one another are joined.
  std::vector<Rect> ToRects(std::span<const Run> runs) const;

  // Adds to `runs` each longest part of `within` over whose columns `holds`.
  template <typename Holds>
  static void AddRuns(Run within, const Holds& holds, std::vector<Run>& runs) {
    for (int32_t column = within.first; column < within.end; ++column) {
      const int32_t first = column;
      while (column < within.end && holds(column)) ++column;
      if (column > first) runs.push_back({within.row, first, column});
    }
  }

 private:
  // Sets readers_ to how many windows read each cell of the box that it returns.
  Rect CountReaders(std::span<const Rect> windows);

  const Shape scene_;
  const Shape grid_;
  std::vector<uint8_t> stale_;  // For each cell.
  int64_t stale_count_ = 0;

  // Kept between calls only to save allocations.
  std::vector<int32_t> readers_;
  std::vector<Run> runs_;
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_STALE_CELLS_H_
