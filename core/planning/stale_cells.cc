#include "core/planning/stale_cells.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/numerics/summation.h"

namespace reticle {
namespace {

int32_t CellsTo(int32_t pixels) { return static_cast<int32_t>(CeilDiv(pixels, StaleCells::kSide)); }

// The first column from `first` up to `end` that has `value`, or else `end`.
int32_t FindInRow(const uint8_t* row, int32_t first, int32_t end, uint8_t value) {
  const auto* found = static_cast<const uint8_t*>(std::memchr(row + first, value, end - first));
  return found != nullptr ? static_cast<int32_t>(found - row) : end;
}

}  // namespace

StaleCells::StaleCells(Shape scene)
    : scene_(scene), grid_{CellsTo(scene.height), CellsTo(scene.width)} {
  Mark(std::nullopt);
}

void StaleCells::Mark(std::optional<std::span<const Rect>> changed) {
  if (!changed) {
    stale_count_ = grid_.pixels();
    stale_.assign(stale_count_, 1);
    return;
  }
  for (const Rect& rect : *changed) {
    const Rect cells = CellsUnder(rect);
    if (cells.pixels() == grid_.pixels()) return Mark(std::nullopt);
    for (int64_t row = cells.top; row < cells.top + cells.height; ++row) {
      const auto run = std::span(stale_).subspan(row * grid_.width + cells.left, cells.width);
      stale_count_ += std::ranges::count(run, 0);
      std::ranges::fill(run, 1);
    }
  }
}

Rect StaleCells::CellsUnder(Rect rect) const {
  const int32_t top = std::max(rect.top, 0);
  const int32_t left = std::max(rect.left, 0);
  const int32_t bottom = std::min(rect.top + rect.height, scene_.height);
  const int32_t right = std::min(rect.left + rect.width, scene_.width);
  if (top >= bottom || left >= right) return {};
  return {top / kSide, left / kSide, CellsTo(bottom) - top / kSide, CellsTo(right) - left / kSide};
}

Rect StaleCells::CountReaders(std::span<const Rect> windows) {
  int32_t top = grid_.height, left = grid_.width, bottom = 0, right = 0;
  for (const Rect& window : windows) {
    const Rect cells = CellsUnder(window);
    if (cells.pixels() == 0) continue;
    top = std::min(top, cells.top);
    left = std::min(left, cells.left);
    bottom = std::max(bottom, cells.top + cells.height);
    right = std::max(right, cells.left + cells.width);
  }
  if (top >= bottom) return {};

  // A summed-area table: each window marks its four corners, and one pass adds the marks up. That
  // takes the time of the windows plus that of the cells, not their product.
  const Rect box{top, left, bottom - top, right - left};
  readers_.assign(box.pixels(), 0);
  const auto mark = [&](int64_t row, int32_t column, int32_t step) {
    if (row < bottom && column < right) readers_[(row - top) * box.width + column - left] += step;
  };
  for (const Rect& window : windows) {
    const Rect cells = CellsUnder(window);
    if (cells.pixels() == 0) continue;
    mark(cells.top, cells.left, 1);
    mark(cells.top, cells.left + cells.width, -1);
    mark(cells.top + cells.height, cells.left, -1);
    mark(cells.top + cells.height, cells.left + cells.width, 1);
  }
  for (int64_t start = 0; start < box.pixels(); start += box.width) {
    int32_t in_row = 0;
    for (int64_t i = start; i < start + box.width; ++i) {
      in_row += readers_[i];
      readers_[i] = in_row + (start > 0 ? readers_[i - box.width] : 0);
    }
  }
  return box;
}

StaleCells::Taken StaleCells::Take(std::span<const Rect> windows) {
  runs_.clear();
  if (stale_count_ == 0) return {};
  // A lone window, as in a spin scan, reads all of its box.
  const bool lone = windows.size() == 1;
  const Rect box = lone ? CellsUnder(windows[0]) : CountReaders(windows);
  if (box.pixels() == 0) return {};
  const int32_t right = box.left + box.width;
  for (int32_t row = box.top; row < box.top + box.height; ++row) {
    const uint8_t* stale = &stale_[int64_t{row} * grid_.width];
    const int64_t start = int64_t{row - box.top} * box.width - box.left;
    const auto is_read = [&](int32_t column) { return readers_[start + column] > 0; };
    for (int32_t end = box.left; end < right;) {
      const int32_t first = FindInRow(stale, end, right, 1);
      if (first == right) break;
      end = FindInRow(stale, first, right, 0);
      lone ? runs_.push_back({row, first, end}) : AddRuns({row, first, end}, is_read, runs_);
    }
  }
  for (const Run& run : runs_) {
    std::fill_n(&stale_[int64_t{run.row} * grid_.width + run.first], run.end - run.first, 0);
    stale_count_ -= run.end - run.first;
  }
  if (lone) return {runs_, box.pixels()};
  return {runs_, std::ranges::count_if(readers_, [](int32_t readers) { return readers > 0; })};
}

std::vector<Rect> StaleCells::ToRects(std::span<const Run> runs) const {
  std::vector<Rect> rects;
  std::vector<size_t> rect_of_run;
  rect_of_run.reserve(runs.size());
  size_t above = 0;  // The runs are in reading order, so the one above only ever advances.
  for (const Run& run : runs) {
    const int32_t top = run.row * kSide;
    const int32_t left = run.first * kSide;
    const Rect rect{top, left, std::min(kSide, scene_.height - top),
                    std::min(run.end * kSide, scene_.width) - left};
    const auto wanted = std::pair(run.row - 1, run.first);
    while (std::pair(runs[above].row, runs[above].first) < wanted) ++above;
    const Run& match = runs[above];
    if (std::pair(match.row, match.first) == wanted && match.end == run.end) {
      rect_of_run.push_back(rect_of_run[above]);
      rects[rect_of_run.back()].height += rect.height;
    } else {
      rect_of_run.push_back(rects.size());
      rects.push_back(rect);
    }
  }
  return rects;
}

}  // namespace reticle
