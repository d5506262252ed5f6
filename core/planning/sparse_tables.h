// The items of a SparsePlan, which a GPU's kernels read too.
#ifndef RETICLE_CORE_PLANNING_SPARSE_TABLES_H_
#define RETICLE_CORE_PLANNING_SPARSE_TABLES_H_

#include <cstdint>

namespace reticle {

// One tile of one sample.
struct alignas(8) TileUse {
  uint32_t tile;  // Its place in the set's list.
  uint32_t sum;   // The place of its sum. Those of a sample are consecutive.
};

// A part of the scene that is as large as a tile, and the tiles that lie exactly over it.
struct alignas(16) TileWindow {
  static constexpr uint32_t kMostUses = 256;

  int32_t top;
  int32_t left;
  uint32_t first_use;
  uint32_t uses;
};

// All the tiles of one sample.
struct SampleTiles {
  TileUse first;
  uint32_t count;
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_SPARSE_TABLES_H_
