// Resamples templates a tile or some rows at a time, to store them or to sum them at once.
#include "cpu/templates.h"

#include <algorithm>
#include <cmath>

#include "core/numerics/summation.h"
#include "cpu/resample_rect.h"
#include "cpu/row_sums.h"
#include "cpu/tile_sums.h"
#include "util/float_environment.h"

namespace reticle::cpu {
namespace {

// To bound tile_sums_, a scan runs in slices of this many tiles, or else of one sample.
constexpr int64_t kSliceTiles = 1 << 16;

// ResampleRect computes this many pixels together, so no task has fewer.
constexpr int32_t kTaskColumns = 32;

// Sums one resampled tile, by treating it as a whole reticle.
double SumPixels(const Scan& scan, int64_t sample, Rect tile, const float* pixels) {
  const Placement at{0, scan.placements[sample].top + tile.top,
                     scan.placements[sample].left + tile.left};
  double sum = 0;
  double* const sums[] = {&sum};
  const Scan alone{scan.scene, {pixels, {{tile.height, tile.width}, 1}}, {&at, 1}};
  SumTilesByRows(alone, 0, sums);
  constexpr int32_t kOnlyTile[] = {0};
  if (std::isnan(sum)) SumNanTilesAgain(alone, kOnlyTile, sums);
  return sum;
}

// Deals tiles into blocks, and blocks into a radiance. It overwrites `sums`.
double SumOfTiles(double* sums, int32_t tiles) {
  int32_t blocks = 0;
  for (int32_t first = 0; first < tiles; first += kTilesPerBlock) {
    sums[blocks++] = Deal(sums + first, std::min(kTilesPerBlock, tiles - first));
  }
  return Deal(sums, blocks);
}

}  // namespace

void RenderRows(ThreadPool& pool, const Resampling& resampling, int32_t count, int64_t first_row,
                int64_t rows, float* set) {
  const Shape reticle = resampling.reticle;
  const int64_t step = CeilDiv(kMinTaskProducts, reticle.width * CostPerPixel(resampling));
  pool.ForEachRange(rows, step, [&](int64_t first, int64_t task_end) {
    for (int64_t row = first_row + first, end = first_row + task_end; row < end;) {
      const auto top = static_cast<int32_t>(row % reticle.height);
      const auto height = static_cast<int32_t>(std::min<int64_t>(reticle.height - top, end - row));
      ResampleRect(resampling, AngleOf(static_cast<int32_t>(row / reticle.height), count),
                   {top, 0, height, reticle.width}, set + row * reticle.width);
      row += height;
    }
  });
}

void AngleScanner::Run(const Scan& scan) {
  if (scan.part) return RunPart(scan, *scan.part);
  const size_t step = std::max<int64_t>(1, kSliceTiles / TileCount(scan.set.shape.reticle));
  for (size_t first = 0; first < scan.placements.size(); first += step) {
    RunSlice(scan.Slice(first, std::min(step, scan.placements.size() - first)));
  }
}

void AngleScanner::RunSlice(const Scan& scan) {
  const int32_t tiles = TileCount(scan.set.shape.reticle);
  const int64_t jobs = std::ssize(scan.placements) * tiles;
  if (std::ssize(tile_sums_) < jobs) tile_sums_.resize(std::max(jobs, kSliceTiles));
  SumTiles(scan, 0, tiles, tile_sums_.data());
  const StandardFloatEnvironment environment;
  for (size_t i = 0; i < scan.radiances.size(); ++i) {
    scan.radiances[i] = SumOfTiles(&tile_sums_[i * tiles], tiles);
  }
}

void AngleScanner::RunPart(const Scan& scan, const SamplePart& part) {
  const StandardFloatEnvironment environment;
  const Shape reticle = scan.set.shape.reticle;
  const int32_t tiles = TileCount(reticle);
  SamplePart::Carry& carry = *part.carry;
  carry.tile.resize(kTilePixels);
  carry.tile_sums.resize(scan.placements.size() * tiles);
  for (int32_t row = part.first_row; row < part.end_row;) {
    const int32_t index = row / kTileRows;
    const int32_t top = index * kTileRows;
    // Threads take whole tiles if there are enough of them, and otherwise share one.
    const int32_t whole = (part.end_row - row) / kTileRows;
    if (row == top && whole >= pool_.threads()) {
      SumTiles(scan, index, whole, carry.tile_sums.data());
      row += whole * kTileRows;
      continue;
    }
    const Rect tile = TileRect(reticle, index);
    const int32_t end = std::min(part.end_row, top + kTileRows);
    MakeRows(scan, tile, row - top, std::min(end - top, tile.height), carry.tile.data());
    for (int64_t i = 0; i < std::ssize(scan.placements) && end == top + kTileRows; ++i) {
      carry.tile_sums[i * tiles + index] = SumPixels(scan, i, tile, carry.tile.data());
    }
    row = end;
  }
  for (size_t i = 0; i < scan.radiances.size() && part.end_row == tiles * kTileRows; ++i) {
    scan.radiances[i] = SumOfTiles(&carry.tile_sums[i * tiles], tiles);
  }
}

void AngleScanner::SumTiles(const Scan& scan, int32_t first, int32_t count, double* sums) {
  starts_.assign(1, 0);
  while (starts_.back() < scan.degrees.size()) {
    starts_.push_back(starts_.back() + CountAtFirstAngle(scan.degrees.subspan(starts_.back())));
  }
  const Shape reticle = scan.set.shape.reticle;
  const int32_t tiles = TileCount(reticle);
  const int64_t jobs = (std::ssize(starts_) - 1) * count;
  const int64_t step =
      CeilDiv(kMinTaskProducts, reticle.pixels() / tiles * CostPerPixel(*scan.resampling));
  pool_.ForEachRange(jobs, step, [&](int64_t first_job, int64_t end_job) {
    for (int64_t job = first_job; job < end_job; ++job) {
      const size_t start = starts_[job / count];
      const auto index = static_cast<int32_t>(first + job % count);
      const Rect tile = TileRect(reticle, index);
      float pixels[kTilePixels];
      ResampleRect(*scan.resampling, scan.degrees[start], tile, pixels);
      for (size_t i = start; i < starts_[job / count + 1]; ++i) {
        sums[i * tiles + index] = SumPixels(scan, static_cast<int64_t>(i), tile, pixels);
      }
    }
  });
}

void AngleScanner::MakeRows(const Scan& scan, Rect tile, int32_t first_row, int32_t end_row,
                            float* pixels) {
  const int64_t across = CeilDiv(tile.width, kTaskColumns);
  const int64_t runs = std::max(0, end_row - first_row) * across;
  const int64_t step = CeilDiv(kMinTaskProducts, kTaskColumns * CostPerPixel(*scan.resampling));
  pool_.ForEachRange(runs, step, [&](int64_t first_run, int64_t end_run) {
    for (int64_t run = first_run; run < end_run; ++run) {
      const auto row = static_cast<int32_t>(first_row + run / across);
      const auto column = static_cast<int32_t>(run % across * kTaskColumns);
      ResampleRect(
          *scan.resampling, scan.degrees[0],
          {tile.top + row, tile.left + column, 1, std::min(kTaskColumns, tile.width - column)},
          pixels + int64_t{row} * tile.width + column);
    }
  });
}

}  // namespace reticle::cpu
