#include "client/c/transposed_scene.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/numerics/summation.h"

namespace reticle::c {
namespace {

// Changes are found to a tile's rows, and to the column within strips of this many.
constexpr int32_t kStripColumns = 32;
// A search is given up past this many rectangles, or once they cover this part of the scene.
constexpr size_t kMostChanges = 1024;
constexpr int64_t kMostChangedPart = 4;
constexpr int kLongestWait = 256;

}  // namespace

const std::vector<Rect>* TransposedScene::Update(const std::byte* pixels,
                                                 const std::vector<Rect>* promised) {
  const bool had_rows = std::exchange(has_rows_, false);
  const bool had_columns = std::exchange(has_columns_, false);
  rows_.resize(CeilDiv(format_.bytes(), sizeof(Line)));
  const std::vector<Rect>* changes = promised;
  if (promised == nullptr && had_columns) {
    has_columns_ = FindChanges(pixels);
    if (has_columns_) changes = &changes_;
    frames_to_wait_ = has_columns_ ? 0 : next_wait_;
    next_wait_ = std::clamp(has_columns_ ? next_wait_ - 1 : 2 * next_wait_, 1, kLongestWait);
  } else if (promised == nullptr && --frames_to_wait_ <= 0) {
    columns_.assign(pixels, pixels + format_.bytes());
    has_columns_ = true;
    frames_to_wait_ = 0;
  }

  // Promised rectangles may overlap, and so be more work than the whole.
  int64_t changed = format_.shape.pixels();
  if (changes != nullptr && had_rows) {
    changed = 0;
    for (const Rect rect : *changes) changed += rect.pixels();
  }
  if (changed >= format_.shape.pixels()) {
    format_.ToRows(pixels, rows_.data());
  } else {
    for (const Rect rect : *changes) format_.ToRows(pixels, rows_.data(), rect);
  }
  has_rows_ = true;
  return changes;
}

bool TransposedScene::FindChanges(const std::byte* pixels) {
  const auto [height, width] = format_.shape;
  const int64_t pitch = int64_t{height} * PixelBytes(format_.type);
  int64_t pixels_left = format_.shape.pixels() / kMostChangedPart;
  changes_.clear();
  for (int32_t left = 0; left < width; left += kStripColumns) {
    const int32_t right = std::min(left + kStripColumns, width);
    if (std::memcmp(pixels + left * pitch, &columns_[left * pitch], (right - left) * pitch) == 0)
      continue;
    pixels_left -= FindInStrip(pixels, left, right);
    if (pixels_left < 0 || changes_.size() > kMostChanges) return false;
  }
  return true;
}

int64_t TransposedScene::FindInStrip(const std::byte* pixels, int32_t left, int32_t right) {
  const int32_t height = format_.shape.height;
  const int64_t pixel_bytes = PixelBytes(format_.type);
  const int64_t pitch = height * pixel_bytes;
  const int64_t cell_bytes = kTileRows * pixel_bytes;
  const auto cells = static_cast<int32_t>(CeilDiv(height, kTileRows));
  cell_differs_.assign(cells, 0);
  int32_t first = right;
  int32_t last = left;
  for (int32_t column = left; column < right; ++column) {
    const std::byte* const now = pixels + column * pitch;
    std::byte* const before = &columns_[column * pitch];
    if (std::memcmp(now, before, pitch) == 0) continue;
    first = std::min(first, column);
    last = column;
    for (int64_t cell = 0, at = 0; cell < cells; ++cell, at += cell_bytes) {
      if (cell_differs_[cell] == 0 &&
          std::memcmp(now + at, before + at, std::min(cell_bytes, pitch - at)) != 0)
        cell_differs_[cell] = 1;
    }
    std::memcpy(before, now, pitch);
  }
  int64_t covered = 0;
  runs_.clear();
  StaleCells::AddRuns(
      {left, 0, cells}, [&](int32_t cell) { return cell_differs_[cell] != 0; }, runs_);
  for (const StaleCells::Run& run : runs_) {
    const int32_t top = run.first * kTileRows;
    changes_.push_back({top, first, std::min(run.end * kTileRows, height) - top, last + 1 - first});
    covered += changes_.back().pixels();
  }
  return covered;
}

}  // namespace reticle::c
