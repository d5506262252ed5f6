// Turns bytes into floats, through a table of any 256 values. A vector gather would be simpler, but
// on most processors it is slower than looking the pixels up one by one.
#ifndef RETICLE_CPU_BYTE_LOOKUP_H_
#define RETICLE_CPU_BYTE_LOOKUP_H_

#include <cstddef>
#include <cstdint>

#include "core/numerics/encoding.h"

namespace reticle::cpu {

class ByteLookup {
 public:
  // `values` must outlive the lookup.
  ByteLookup(const float* values, bool may_use_avx512);

  // Decodes `runs` runs of 32 codes. `floats` is aligned to 64 bytes, and has room for an even
  // number of runs.
  void Decode(const std::byte* codes, int runs, float* floats) const;

 private:
  const float* values_;
  bool in_registers_ = false;
  // Plane i is a table of byte i of every value.
  alignas(64) uint8_t planes_[sizeof(float)][kByteValues];
};

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_BYTE_LOOKUP_H_
