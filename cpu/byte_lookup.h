#ifndef RETICLE_CPU_BYTE_LOOKUP_H_
#define RETICLE_CPU_BYTE_LOOKUP_H_

#include <cstdint>

#include "core/encoding.h"
#include "cpu/tile_view.h"

namespace reticle::cpu {

// Turns tiles of bytes into floats, through a table of any 256 values. A vector gather would be
// simpler, but on most processors it is slower than looking the pixels up one by one.
class ByteLookup {
 public:
  // The table must outlive it.
  explicit ByteLookup(const float* values);

  TileView Decode(TileView codes, TileExtent extent, TileCopy& floats, bool may_use_avx512) const;

 private:
  const float* values_;
  // Each of the values' four bytes, as a table of its own.
  alignas(64) uint8_t planes_[sizeof(float)][kByteValues];
};

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_BYTE_LOOKUP_H_
