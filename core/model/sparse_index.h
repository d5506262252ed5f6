// Sparse sets: the form in which they are sent, and where their pixels lie.
#ifndef RETICLE_CORE_MODEL_SPARSE_INDEX_H_
#define RETICLE_CORE_MODEL_SPARSE_INDEX_H_

#include <cstdint>
#include <span>
#include <vector>

#include "core/model/set_shape.h"
#include "core/numerics/sparse.h"
#include "reticle/geometry.h"
#include "util/capacity_bytes.h"

namespace reticle {

// A sparse set is sent and hashed as these. Each reticle has one for every pixel that is not 0, in
// reading order, and then one that is all zero bytes.
struct SparseRecord {
  uint32_t index = 0;  // row * width + column
  float value = 0;
};

// The most records in a set.
inline constexpr int64_t kMostSparseRecords = INT32_MAX;
// The most tiles that one reticle may have pixels in. A GPU keeps a table of them.
inline constexpr int64_t kMostSparseTiles = 1 << 19;

struct SparseReticle {
  uint32_t first_tile = 0;
  uint32_t tiles = 0;
  int64_t entries = 0;
  Rect box;                 // Around all its entries. It is empty if there are none.
  int64_t tile_pixels = 0;  // In the boxes of its tiles.
};

// Where a set's pixels that are not 0 lie. It is in host memory.
struct SparseIndex {
  std::vector<SparseReticle> reticles;
  std::vector<SparseTile> tiles;  // Each reticle's are in the order of summation.

  std::span<const SparseTile> TilesOf(int32_t reticle) const {
    return std::span(tiles).subspan(reticles[reticle].first_tile, reticles[reticle].tiles);
  }
  int64_t bytes() const { return CapacityBytes(reticles, tiles); }
};

// What placing a set's samples needs to know of it.
struct SetOutline {
  SetOutline(SetShape shape)  // NOLINT(google-explicit-constructor)
      : shape(shape) {}
  SetOutline(SetShape shape, const SparseIndex* index, bool is_sparse)
      : shape(shape), index(index), is_sparse(is_sparse) {}

  // The part of a reticle that must stay inside the scene, under Edge::kError.
  Rect BoxOf(int32_t reticle) const {
    return is_sparse ? index->reticles[reticle].box
                     : Rect{0, 0, shape.reticle.height, shape.reticle.width};
  }

  SetShape shape;
  const SparseIndex* index = nullptr;  // A dense set may have one too, if it is mostly 0.
  bool is_sparse = false;
};

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_SPARSE_INDEX_H_
