// The tables of an adjoint's bins, which the kernels of both back ends read.
#ifndef RETICLE_CORE_PLANNING_BIN_TABLES_H_
#define RETICLE_CORE_PLANNING_BIN_TABLES_H_

#include <cstdint>

#include "reticle/geometry.h"

namespace reticle {

// A term that reaches a bin or, of a sparse set, one tile of such a term.
struct alignas(16) TermUse {
  int32_t top;  // The scene's pixel under the top left corner of the reticle, or of the tile.
  int32_t left;
  uint32_t source;  // The reticle, or the place of the SparseTile in the set.
  int32_t term;
};

// A part of the images, and the chains that reach it. It has at most a tile's shape, if the set is
// sparse.
struct Bin {
  Rect rect;
  uint32_t first_chain;  // Its place in the table of where each chain's uses start.
  uint32_t chains;
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_BIN_TABLES_H_
