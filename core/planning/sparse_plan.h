// Orders the work of samples of a sparse set, so that a part of a frame is read once for all the
// reticles that are open over it. Both back ends then sum the tiles, and add up each sample's.
#ifndef RETICLE_CORE_PLANNING_SPARSE_PLAN_H_
#define RETICLE_CORE_PLANNING_SPARSE_PLAN_H_

#include <cstdint>
#include <span>
#include <vector>

#include "core/model/sparse_index.h"
#include "core/planning/placement.h"
#include "core/planning/sparse_tables.h"

namespace reticle {

struct SparsePlan {
  std::vector<TileWindow> windows;
  std::vector<TileUse> uses;
  std::vector<SampleTiles> samples;
  int64_t entries = 0;
};

class SparsePlanner {
 public:
  // A plan has at most so many samples, and unless it has only one, so many uses.
  static constexpr int64_t kMostSamples = 1 << 13;
  static constexpr int64_t kMostUses = 1 << 15;

  // Plans one or more of the placements, from the first, and stops once it has `enough_entries`.
  SparsePlan Plan(const SparseIndex& index, Shape reticle, std::span<const Placement> placements,
                  int64_t enough_entries = INT64_MAX);

 private:
  // Adds the windows of some of the plan's samples, which have one offset.
  void AddWindows(const SparseIndex& index, Shape reticle, Placement at,
                  std::span<const SampleTiles> samples, SparsePlan& plan);

  // These are kept between calls only to save allocations.
  std::vector<int32_t> used_tiles_;
  std::vector<uint32_t> of_tile_;  // For each tile of a reticle. All are 0 between calls.
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_SPARSE_PLAN_H_
