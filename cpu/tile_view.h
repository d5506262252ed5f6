// Tiles as the kernels read them: in whole runs of 32 pixels, with no edge to look out for.
#ifndef RETICLE_CPU_TILE_VIEW_H_
#define RETICLE_CPU_TILE_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/backend.h"
#include "core/numerics/summation.h"
#include "core/planning/products.h"

namespace reticle::cpu {

// A tile's size, in rows and in runs of 32. The last run may reach past the reticle's edge.
struct TileExtent {
  int rows;
  int runs;

  explicit TileExtent(Rect tile)
      : rows(tile.height), runs(static_cast<int>(CeilDiv(tile.width, kAccumulators))) {}

  // The length of each accumulator's chain of multiplications.
  int steps() const { return rows * runs; }
};

struct TileView {
  const std::byte* corner;
  int64_t pitch;

  const std::byte* row(int64_t index) const { return corner + index * pitch; }
};

// Room for a copy of a tile that cannot be read where it lies.
struct alignas(64) TileCopy {
  std::byte bytes[kTilePixels * sizeof(double)];
};

// The part of a scene under a tile of a reticle placed `at`. The view is 0 outside the scene, and
// past the tile's edge.
TileView ViewUnder(const DeviceScene& scene, Placement at, Rect tile, TileCopy& copy);

// A view whose reader must take the pixels as 0 outside the columns from `first` up to `end`. Past
// the side of a frame are the pixels of its next row or its last, so a tile needs no copy there.
struct ClippedView : TileView {
  int32_t first = 0;
  int32_t end = kTileColumns;

  bool is_clipped() const { return first > 0 || end < kTileColumns; }
};

// Views some of a product's frames, from `first`, under a tile. All the views have one pitch.
// `copies` has room for each.
void ViewFramesUnder(const Product& product, int64_t first, Rect tile, std::span<ClippedView> views,
                     TileCopy* copies);

// A tile of a reticle of floats. The view is 0 past the tile's edge.
TileView ViewOf(const float* reticle, Shape shape, Rect tile, TileCopy& copy);

// Where a tile begins in a set.
inline const std::byte* CornerOf(const DeviceSet& set, int32_t reticle, Rect tile) {
  return set.reticle(reticle) + tile.top * set.row_bytes() + RowBytes(set.encoding, tile.left);
}

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_TILE_VIEW_H_
