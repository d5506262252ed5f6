#include "core/planning/sparse_plan.h"

#include <algorithm>
#include <utility>

#include "core/planning/products.h"

namespace reticle {

SparsePlan SparsePlanner::Plan(const SparseIndex& index, Shape reticle,
                               std::span<const Placement> placements, int64_t enough_entries) {
  SparsePlan plan;
  uint32_t uses = 0;
  for (const Placement& at : placements) {
    const SparseReticle& open = index.reticles[at.reticle];
    if (!plan.samples.empty() &&
        (std::ssize(plan.samples) == kMostSamples || uses + open.tiles > kMostUses ||
         plan.entries >= enough_entries)) {
      break;
    }
    plan.samples.push_back({{open.first_tile, uses}, open.tiles});
    plan.entries += open.entries;
    uses += open.tiles;
  }
  // Nothing is allocated from here on, so no exception can leave of_tile_ in use.
  plan.uses.resize(uses);
  plan.windows.reserve(uses);
  used_tiles_.reserve(uses);
  of_tile_.resize(std::max<size_t>(of_tile_.size(), TileCount(reticle)));
  placements = placements.first(plan.samples.size());
  for (size_t first = 0, count = 0; first < placements.size(); first += count) {
    count = CountAtFirstOffset(placements.subspan(first));
    AddWindows(index, reticle, placements[first], std::span(plan.samples).subspan(first, count),
               plan);
  }
  return plan;
}

void SparsePlanner::AddWindows(const SparseIndex& index, Shape reticle, Placement at,
                               std::span<const SampleTiles> samples, SparsePlan& plan) {
  const auto for_each_use = [&](const auto& visit) {
    for (const auto [first, count] : samples) {
      for (uint32_t i = 0; i < count; ++i)
        visit(index.tiles[first.tile + i].tile, TileUse{first.tile + i, first.sum + i});
    }
  };
  // A counting sort. of_tile_ has each tile's number of uses, and then where its next one goes.
  used_tiles_.clear();
  for_each_use([&](int32_t tile, TileUse /*use*/) {
    if (of_tile_[tile]++ == 0) used_tiles_.push_back(tile);
  });
  std::ranges::sort(used_tiles_);
  uint32_t next = samples.front().first.sum;
  for (const int32_t tile : used_tiles_) {
    const Rect rect = TileRect(reticle, tile);
    for (uint32_t left = std::exchange(of_tile_[tile], next), uses = 0; left > 0; left -= uses) {
      uses = std::min(left, TileWindow::kMostUses);
      plan.windows.push_back({at.top + rect.top, at.left + rect.left, next, uses});
      next += uses;
    }
  }
  for_each_use([&](int32_t tile, TileUse use) { plan.uses[of_tile_[tile]++] = use; });
  for (const int32_t tile : used_tiles_) of_tile_[tile] = 0;
}

}  // namespace reticle
