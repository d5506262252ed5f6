#ifndef RETICLE_CPU_BYTE_LOOKUP_H_
#define RETICLE_CPU_BYTE_LOOKUP_H_

#include <cstddef>
#include <cstdint>

#include "core/numerics/encoding.h"

namespace reticle::cpu {

// Turns bytes into floats, through a table of any 256 values. A vector gather would be
// simpler, but on most processors it is slower than looking the pixels up one by one.
class ByteLookup {
 public:
  // The table must outlive it.
  ByteLookup(const float* values, bool may_use_avx512);

  // Decodes runs of 32 codes, into memory that is aligned to 64 bytes and has room for an even
  // number of them.
  void Decode(const std::byte* codes, int runs, float* floats) const;

 private:
  const float* values_;
  bool in_registers_ = false;
  // Each of the values' four bytes, as a table of its own.
  alignas(64) uint8_t planes_[sizeof(float)][kByteValues];
};

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_BYTE_LOOKUP_H_
