// A sparse set as an engine holds it: each reticle's pixels that are not 0, in the order in which
// version 1 adds them.
//
// A radiance is a fixed tree of additions, and adding 0 changes nothing. So the tree is pruned to
// its leaves that are not 0, and written in postfix: each leaf is pushed on a stack, and says how
// many additions follow it.
#ifndef RETICLE_CORE_NUMERICS_SPARSE_H_
#define RETICLE_CORE_NUMERICS_SPARSE_H_

#include <cstdint>

namespace reticle {

struct alignas(8) SparseEntry {
  float value;
  uint16_t pixel;  // Its place in the tile: row * kTileColumns + column.
  // 0 unless it is the last of its accumulator. Otherwise 1 more than the additions that follow.
  uint16_t end;
};

// A tile of one reticle that is not all 0.
struct alignas(16) SparseTile {
  int32_t tile;
  uint32_t first_entry;
  uint16_t entries;
  uint8_t additions;  // Those that follow its sum.
  // The box around its entries, within the tile.
  uint8_t top, left, height, width;
};

// The most sums that wait on the stack, within a tile and among a reticle's tiles.
inline constexpr int kEntryStackDepth = 6;
inline constexpr int kTileStackDepth = 13;

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_SPARSE_H_
