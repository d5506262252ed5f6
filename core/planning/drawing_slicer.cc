// Goes down the cells a band of rows at a time, and keeps a list of the layers that reach the band.
#include "core/planning/drawing_slicer.h"

#include <algorithm>

#include "util/capacity_bytes.h"

namespace reticle {
namespace {

static_assert(kStripRows == StaleCells::kSide && kStripColumns % StaleCells::kSide == 0);
constexpr int32_t kCellsPerStrip = kStripColumns / StaleCells::kSide;

// Roughly how many multiplications of a scan take as long as: a pixel of a strip, one of a layer's
// points, and finding a layer for a strip.
constexpr int64_t kStripPixelWork = 2;
constexpr int64_t kPointWork = 8;
constexpr int64_t kUseWork = 512;
// A much shrunk layer may give a strip more work than this. The strip then goes a row at a time.
constexpr int64_t kMostWorkForWholeStrip = 1 << 20;

int64_t WorkOver(Rect rect, const PlacedLayer& layer) {
  const Rect drawn = Intersection(rect, layer.reach);
  // The width is rounded up, since the kernels draw pixels in groups.
  return kUseWork + drawn.height * RoundUp(drawn.width, StaleCells::kSide) * layer.points *
                        layer.points * kPointWork;
}

}  // namespace

void DrawingSlicer::Start(const Drawing& target, Layers layers,
                          std::span<const StaleCells::Run> cells, int64_t work) {
  target_ = target;
  layers_ = std::move(layers);
  cells_.assign(cells.begin(), cells.end());
  most_work_ = work;
  next_cells_ = carried_ = 0;
  band_top_ = -1;
  rows_left_ = {};
  below_.clear();
  in_band_.clear();
  for (uint32_t i = 0; i < layers_->size() && !cells.empty(); ++i) {
    const Rect reach = (*layers_)[i].reach;
    if (reach.top / kStripRows <= cells.back().row &&
        reach.top + reach.height > cells.front().row * kStripRows)
      below_.push_back(i);
  }
  std::ranges::sort(below_, std::greater(), [&](uint32_t i) { return (*layers_)[i].reach.top; });
  places_.resize(layers_->size());
  Advance();
}

Drawing DrawingSlicer::slice() const {
  return {target_.scene, target_.canvas, target_.carry, strips_, uses_, used_};
}

int64_t DrawingSlicer::bytes() const {
  return CapacityBytes(*layers_, cells_, below_, in_band_, reaching_, strips_, uses_, used_,
                       used_from_, places_, newcomers_, merged_);
}

void DrawingSlicer::Advance() {
  strips_.clear();
  uses_.clear();
  used_.clear();
  used_from_.clear();
  work_ = 0;
  while ((rows_left_.height > 0 || StartStrip()) && AddRows()) {
  }
}

bool DrawingSlicer::StartStrip() {
  if (next_cells_ == cells_.size()) return false;
  StaleCells::Run& run = cells_[next_cells_];
  const int32_t end = std::min(run.end, run.first + kCellsPerStrip);
  const Shape scene = target_.scene.shape;
  rows_left_ = Intersection({run.row * kStripRows, run.first * StaleCells::kSide, kStripRows,
                             (end - run.first) * StaleCells::kSide},
                            {0, 0, scene.height, scene.width});
  run.first = end;
  if (run.first == run.end) ++next_cells_;

  if (rows_left_.top != band_top_) EnterBand(rows_left_.top);
  reaching_.clear();
  rows_at_once_ = rows_left_.height;
  for (const uint32_t i : in_band_) {
    const PlacedLayer& layer = (*layers_)[i];
    if (layer.reach.left >= rows_left_.left + rows_left_.width ||
        layer.reach.left + layer.reach.width <= rows_left_.left)
      continue;
    reaching_.push_back(i);
    if (layer.points > 1 && WorkOver(rows_left_, layer) > kMostWorkForWholeStrip) rows_at_once_ = 1;
  }
  return true;
}

void DrawingSlicer::EnterBand(int32_t top) {
  band_top_ = top;
  const std::vector<PlacedLayer>& layers = *layers_;
  newcomers_.clear();
  for (; !below_.empty() && layers[below_.back()].reach.top < top + kStripRows; below_.pop_back()) {
    newcomers_.push_back(below_.back());
  }
  if (!newcomers_.empty()) {
    std::ranges::sort(newcomers_);
    merged_.clear();
    std::ranges::merge(in_band_, newcomers_, std::back_inserter(merged_));
    in_band_.swap(merged_);
  }
  std::erase_if(in_band_,
                [&](uint32_t i) { return layers[i].reach.top + layers[i].reach.height <= top; });
}

bool DrawingSlicer::AddRows() {
  const Rect rect{rows_left_.top, rows_left_.left, rows_at_once_, rows_left_.width};
  int64_t work = work_ + rect.pixels() * kStripPixelWork;
  size_t end = carried_;
  for (; end < reaching_.size(); ++end) {
    const int64_t more = WorkOver(rect, (*layers_)[reaching_[end]]);
    const bool fits = work + more <= most_work_ &&
                      std::ssize(uses_) + static_cast<int64_t>(end - carried_) < Drawing::kMostUses;
    if (!fits && !(strips_.empty() && end == carried_)) break;
    work += more;
  }
  // Only the first strip of a slice may be cut, since there is one carry.
  const bool whole = end == reaching_.size();
  if (!strips_.empty() && (!whole || work > most_work_)) return false;

  strips_.push_back({rect, static_cast<uint32_t>(uses_.size()),
                     static_cast<uint32_t>(end - carried_), carried_ > 0, !whole});
  for (size_t i = carried_; i < end; ++i) Use(reaching_[i]);
  work_ = work;
  carried_ = whole ? 0 : end;
  if (!whole) return false;
  rows_left_.top += rect.height;
  rows_left_.height -= rect.height;
  return std::ssize(strips_) < Drawing::kMostStrips;
}

void DrawingSlicer::Use(uint32_t layer) {
  uint32_t& place = places_[layer];
  if (place >= used_.size() || used_from_[place] != layer) {
    place = static_cast<uint32_t>(used_.size());
    used_.push_back((*layers_)[layer]);
    used_from_.push_back(layer);
  }
  uses_.push_back(place);
}

}  // namespace reticle
