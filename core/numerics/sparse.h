// A sparse set as an engine holds it: each reticle's pixels that are not 0, in the order in which
// version 1 adds them.
//
// A radiance is a fixed tree of additions, and adding 0 changes nothing. So the tree is pruned to
// its leaves that are not 0, and written in postfix: each leaf is pushed on a stack, and says how
// many additions follow it.
#ifndef RETICLE_CORE_NUMERICS_SPARSE_H_
#define RETICLE_CORE_NUMERICS_SPARSE_H_

#include <cmath>
#include <cstdint>

#include "core/numerics/host_device.h"
#include "core/numerics/summation.h"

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

// A tile's sum. `read(pixel)` gives the scene's value under an entry.
template <typename Read>
RETICLE_HOST_DEVICE double SumEntries(const SparseEntry* entries, int count, const Read& read) {
  double stack[kEntryStackDepth];
  int depth = 0;
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    const SparseEntry entry = entries[i];
    sum = std::fma(static_cast<double>(entry.value), static_cast<double>(read(entry.pixel)), sum);
    if (entry.end == 0) continue;
    for (int left = entry.end; left > 1; --left) sum += stack[--depth];
    stack[depth++] = sum;
    sum = 0;
  }
  return stack[0];
}

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_SPARSE_H_
