// Chooses between the kernels of row_sums.h and tile_sums.h, and adds up their tiles' sums.
#include "cpu/scan_runner.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/numerics/summation.h"
#include "core/planning/products.h"
#include "cpu/row_sums.h"
#include "cpu/tile_sums.h"
#include "util/float_environment.h"

namespace reticle::cpu {
namespace {

using TileList = std::optional<std::span<const int32_t>>;

TileList OnlyTilesOf(const Scan& scan, size_t sample) {
  return scan.kept.empty() ? std::nullopt : scan.kept[sample].only_tiles;
}

// Whether the two are the same list in memory, and not merely equal.
bool SameList(TileList a, TileList b) {
  return a && b ? a->data() == b->data() && a->size() == b->size() : a.has_value() == b.has_value();
}

// Roughly how many multiplications a sample takes.
int64_t WorkOf(const Scan& scan, size_t sample) {
  const TileList only_tiles = OnlyTilesOf(scan, sample);
  const Shape reticle = scan.set.shape.reticle;
  return only_tiles ? std::ssize(*only_tiles) * kTilePixels + TileCount(reticle) : reticle.pixels();
}

// Whether SumListedTiles beats SumTilesByRows, for all of a block's tiles at one offset.
bool IsQuickerByTiles(const Scan& scan, int32_t block) {
  const DeviceSet& set = scan.set;
  if (set.encoding == Encoding::kBits && scan.placements.size() >= kGroupSamples) return true;
  if (set.zero_tiles == nullptr) return false;
  const int32_t tiles = TilesIn(set.shape.reticle, block);
  int64_t zeros = 0;
  for (const Placement& at : scan.placements) {
    const std::span map(set.zero_tiles_of(at.reticle) + int64_t{block} * kTilesPerBlock, tiles);
    zeros += tiles - std::ranges::count(map, 0);
  }
  return 3 * zeros >= 2 * std::ssize(scan.placements) * tiles;
}

// Room to list every tile of a block.
using BlockTiles = std::array<int32_t, kTilesPerBlock>;

std::span<const int32_t> TilesToSumIn(const Scan& scan, TileList only_tiles, int32_t block,
                                      BlockTiles& room) {
  const int32_t first = block * kTilesPerBlock;
  const int32_t count = TilesIn(scan.set.shape.reticle, block);
  if (only_tiles) {
    return {std::ranges::lower_bound(*only_tiles, first),
            std::ranges::lower_bound(*only_tiles, first + count)};
  }
  std::iota(room.begin(), room.begin() + count, first);
  return std::span(room).first(count);
}

// Sums the tiles in `block`: all of them, or `only_tiles` if that is given. Every scan of stored
// reticles reaches its kernel here.
void SumTiles(const Scan& scan, TileList only_tiles, int32_t block, std::span<double* const> sums) {
  if (!only_tiles && scan.set.encoding != Encoding::kBits && scan.set.zero_tiles == nullptr) {
    return SumTilesByRows(scan, block, sums);
  }
  BlockTiles room;
  const std::span<const int32_t> tiles = TilesToSumIn(scan, only_tiles, block, room);
  for (size_t i = 0, count = 0; i < sums.size() && !tiles.empty(); i += count) {
    const bool square = !only_tiles && StartsWithSquare(scan.placements.subspan(i)) &&
                        !IsQuickerByTiles(scan.Slice(i, 1), block);
    count = square ? kMostNeighbours : CountAtFirstOffset(scan.placements.subspan(i));
    const Scan run = scan.Slice(i, count);
    if (only_tiles || (!square && IsQuickerByTiles(run, block))) {
      SumListedTiles(run, tiles, sums.subspan(i, count));
    } else {
      SumTilesByRows(run, block, sums.subspan(i, count));
    }
  }
}

// Sums again the tiles to which SumTiles gave NaN, since a hidden pixel may be the cause.
void HideBehindOpaque(const Scan& scan, TileList only_tiles, int32_t block,
                      std::span<double* const> sums) {
  BlockTiles room;
  const std::span<const int32_t> tiles = TilesToSumIn(scan, only_tiles, block, room);
  for (size_t i = 0, count = 0; i < sums.size(); i += count) {
    count = CountAtFirstOffset(scan.placements.subspan(i));
    SumNanTilesAgain(scan.Slice(i, count), tiles, sums.subspan(i, count));
  }
}

}  // namespace

void ScanRunner::Run(std::span<const Scan> scans) {
  Divide(scans);
  pool_.ForEach(std::ssize(tasks_), [&](int64_t i) { Compute(tasks_[i]); });
  const StandardFloatEnvironment environment;
  for (const Task& task : tasks_) {
    if (task.block == 0) Finish(task);
  }
}

void ScanRunner::Divide(std::span<const Scan> scans) {
  int64_t all_blocks = 0;
  int64_t all_work = 0;
  for (const Scan& scan : scans) {
    if (scan.resampling != nullptr || scan.set.sparse) continue;
    all_blocks += std::ssize(scan.placements) * BlockCount(scan.set.shape.reticle);
    for (size_t i = 0; i < scan.placements.size(); ++i) all_work += WorkOf(scan, i);
  }
  sums_.resize(all_blocks);
  const int64_t group = all_blocks >= kGroupSamples * pool_.threads() ? kGroupSamples : 1;
  const int64_t task_work = pool_.WorkPerTask(all_work);

  tasks_.clear();
  int64_t first_sum = 0;
  int64_t first_tile_sum = 0;
  for (const Scan& scan : scans) {
    if (scan.resampling != nullptr || scan.set.sparse) continue;
    const Shape reticle = scan.set.shape.reticle;
    const int32_t blocks = BlockCount(reticle);
    for (int64_t first = 0, samples = 0; first < std::ssize(scan.placements); first += samples) {
      const int64_t left = std::min(kMostListedSamples, std::ssize(scan.placements) - first);
      int64_t work = 0;
      samples = 0;
      for (bool may_end = false; samples < left && (work < task_work * blocks || !may_end);) {
        const bool square =
            StartsWithSquare(scan.placements.subspan(first + samples, left - samples));
        for (int i = 0; i < (square ? kMostNeighbours : 1); ++i)
          work += WorkOf(scan, first + samples++);
        may_end = square || samples % group == 0;
      }
      for (int32_t block = 0; block < blocks; ++block) {
        tasks_.push_back({&scan, first, samples, block, first_sum, first_tile_sum});
        first_tile_sum += samples * TilesIn(reticle, block);
      }
      first_sum += samples * blocks;
    }
  }
  if (std::ssize(tile_sums_) < first_tile_sum) tile_sums_.resize(first_tile_sum);
}

void ScanRunner::Compute(const Task& task) {
  const Scan scan = task.scan->Slice(task.first_sample, task.samples);
  const int32_t first_tile = task.block * kTilesPerBlock;
  const int32_t tiles = TilesIn(scan.set.shape.reticle, task.block);
  double* sums[kMostListedSamples];
  for (int64_t i = 0; i < task.samples; ++i) {
    double* kept = scan.kept.empty() ? nullptr : scan.kept[i].sums;
    sums[i] = kept != nullptr ? kept + first_tile : &tile_sums_[task.first_tile_sum + i * tiles];
  }
  double* const totals = &sums_[task.first_sum + task.block * task.samples];
  for (int64_t first = 0, end = 0; first < task.samples; first = end) {
    const TileList only_tiles = OnlyTilesOf(scan, first);
    while (end < task.samples && SameList(OnlyTilesOf(scan, end), only_tiles)) ++end;
    const auto sum_with = [&](const auto& sum_tiles) {
      sum_tiles(scan.Slice(first, end - first), only_tiles, task.block, {sums + first, sums + end});
      for (int64_t i = first; i < end; ++i) totals[i] = Deal(sums[i], tiles);
    };
    sum_with(SumTiles);
    if (std::any_of(totals + first, totals + end, [](double sum) { return std::isnan(sum); })) {
      sum_with(HideBehindOpaque);
    }
  }
}

void ScanRunner::Finish(const Task& task) {
  const int32_t blocks = BlockCount(task.scan->set.shape.reticle);
  for (int64_t i = 0; i < task.samples; ++i) {
    const double* first = &sums_[task.first_sum + i];
    // Dealing a lone sum would add only zeros.
    task.scan->radiances[task.first_sample + i] =
        blocks == 1 ? *first : Deal(first, blocks, task.samples);
  }
}

}  // namespace reticle::cpu
