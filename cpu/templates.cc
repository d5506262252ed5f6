#include "cpu/templates.h"

#include <algorithm>

#include "core/float_environment.h"
#include "core/summation.h"
#include "cpu/resample_rect.h"
#include "cpu/row_sums.h"

namespace reticle::cpu {
namespace {

// A slice has this many tiles, or else one sample.
constexpr int64_t kSliceTiles = 1 << 16;

// Sums the tile as a reticle of its own.
double SumTile(const Scan& scan, int64_t sample, int32_t index) {
  const Rect tile = TileRect(scan.set.shape.reticle, index);
  float pixels[kTilePixels];
  ResampleRect(*scan.resampling, scan.degrees[sample], tile, pixels);
  const Placement at{0, scan.placements[sample].top + tile.top,
                     scan.placements[sample].left + tile.left};
  double sum = 0;
  double* const sums[] = {&sum};
  SumTilesByRows({scan.scene, {pixels, {{tile.height, tile.width}, 1}}, {&at, 1}}, 0, sums);
  return sum;
}

// Tiles fold into a block just as blocks fold into a radiance. Overwrites `sums`.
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
  const int64_t end_row = first_row + rows;
  const int64_t step = CeilDiv(kMinTaskProducts, reticle.width * CostPerPixel(resampling));
  pool.ForEach(CeilDiv(rows, step), [&](int64_t task) {
    const int64_t end = std::min(first_row + (task + 1) * step, end_row);
    for (int64_t row = first_row + task * step; row < end;) {
      const auto top = static_cast<int32_t>(row % reticle.height);
      const auto height = static_cast<int32_t>(std::min<int64_t>(reticle.height - top, end - row));
      ResampleRect(resampling, AngleOf(static_cast<int32_t>(row / reticle.height), count),
                   {top, 0, height, reticle.width}, set + row * reticle.width);
      row += height;
    }
  });
}

void AngleScanner::Run(const Scan& scan) {
  const size_t step = std::max<int64_t>(1, kSliceTiles / TileCount(scan.set.shape.reticle));
  for (size_t first = 0; first < scan.placements.size(); first += step) {
    RunSlice(scan.Slice(first, std::min(step, scan.placements.size() - first)));
  }
}

void AngleScanner::RunSlice(const Scan& scan) {
  const Shape reticle = scan.set.shape.reticle;
  const int32_t tiles = TileCount(reticle);
  const int64_t jobs = std::ssize(scan.placements) * tiles;
  if (std::ssize(tile_sums_) < jobs) tile_sums_.resize(std::max(jobs, kSliceTiles));

  const int64_t step =
      CeilDiv(kMinTaskProducts, reticle.pixels() / tiles * CostPerPixel(*scan.resampling));
  pool_.ForEach(CeilDiv(jobs, step), [&](int64_t task) {
    for (int64_t job = task * step; job < std::min(jobs, (task + 1) * step); ++job) {
      tile_sums_[job] = SumTile(scan, job / tiles, static_cast<int32_t>(job % tiles));
    }
  });
  const StandardFloatEnvironment environment;
  for (size_t i = 0; i < scan.radiances.size(); ++i) {
    scan.radiances[i] = SumOfTiles(&tile_sums_[i * tiles], tiles);
  }
}

}  // namespace reticle::cpu
