#include "core/planning/change_finder.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/numerics/summation.h"

namespace reticle {

void BandComparison::Start(StaleCells::Run cells) {
  cells_ = cells;
  marked_.assign(cells.end - cells.first, 0);
  marked_count_ = 0;
}

bool BandComparison::CompareRow(const std::byte* scene, const std::byte* copy, int32_t row) {
  const auto differ = [&](int32_t first, int32_t end) {
    const int64_t at = row * pitch_ + first * cell_bytes_;
    const int64_t size = std::min(end * cell_bytes_, pitch_) - first * cell_bytes_;
    return std::memcmp(scene + at, copy + at, size) != 0;
  };
  if (!differ(cells_.first, cells_.end)) return false;
  for (int32_t cell = cells_.first; cell < cells_.end; ++cell) {
    if (marked_[cell - cells_.first] == 0 && differ(cell, cell + 1)) Mark(cell);
  }
  return true;
}

void BandComparison::Mark(int32_t cell) {
  marked_count_ += 1 - std::exchange(marked_[cell - cells_.first], 1);
}

void BandComparison::AddRuns(std::vector<StaleCells::Run>& runs) const {
  StaleCells::AddRuns(
      cells_, [&](int32_t cell) { return marked_[cell - cells_.first] != 0; }, runs);
}

std::optional<std::span<const Rect>> ChangeFinder::Find(
    const std::byte* scene, absl::FunctionRef<bool()> should_copy,
    absl::FunctionRef<bool(Rect)> should_go_on) {
  constexpr int kLongestWait = 256;
  if (!std::exchange(copy_is_current_, false)) {
    scenes_to_wait_ = std::max(scenes_to_wait_ - 1, 0);
    if (scenes_to_wait_ > 0 || !should_copy()) return std::nullopt;
    copy_.assign(scene, scene + layout_.bytes());
    copy_is_current_ = true;
    return std::nullopt;
  }
  if (!Compare(scene, should_go_on)) {
    scenes_to_wait_ = next_wait_;
    next_wait_ = std::min(2 * next_wait_, kLongestWait);
    return std::nullopt;
  }
  next_wait_ = std::max(next_wait_ - 1, 1);
  layout_.CopyRects(changed_, scene, copy_.data());
  copy_is_current_ = true;
  return changed_;
}

bool ChangeFinder::Compare(const std::byte* scene, absl::FunctionRef<bool(Rect)> should_go_on) {
  const auto [height, width] = layout_.shape;
  changed_.clear();
  for (int32_t top = 0; top < height; top += cell_.height) {
    const int32_t bottom = std::min(top + cell_.height, height);
    const int64_t start = top * layout_.pitch();
    if (std::memcmp(scene + start, &copy_[start], (bottom - top) * layout_.pitch()) == 0) continue;
    band_.Start({top / cell_.height, 0, static_cast<int32_t>(CeilDiv(width, cell_.width))});
    int32_t first_row = bottom;
    int32_t last_row = top;
    for (int32_t row = top; row < bottom; ++row) {
      if (!band_.CompareRow(scene, copy_.data(), row)) continue;
      first_row = std::min(first_row, row);
      last_row = row;
    }
    runs_.clear();
    band_.AddRuns(runs_);
    for (const StaleCells::Run& run : runs_) {
      const int32_t left = run.first * cell_.width;
      changed_.push_back({first_row, left, last_row + 1 - first_row,
                          std::min(run.end * cell_.width, width) - left});
      if (!should_go_on(changed_.back())) return false;
    }
  }
  return true;
}

}  // namespace reticle
