// The kernel for products whose sums are exact in integers: see core/numerics/integers.h.
#ifndef RETICLE_CPU_INTEGER_SUMS_H_
#define RETICLE_CPU_INTEGER_SUMS_H_

#include <cstdint>

#include "core/planning/products.h"

namespace reticle::cpu {

// One call takes at most this many samples, and kProductFrames frames.
inline constexpr int kIntegerSamples = 256;

// As SumProductBlock, for a product of row-major frames whose scan IsExact.
void SumIntegerBlock(const Product& product, int32_t block);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_INTEGER_SUMS_H_
