// The kernels for many frames under the same reticles: register-blocked matrix products.
#ifndef RETICLE_CPU_PRODUCT_SUMS_H_
#define RETICLE_CPU_PRODUCT_SUMS_H_

#include <cstdint>

#include "core/planning/products.h"

namespace reticle::cpu {

// One call takes at most this many frames and samples.
inline constexpr int kProductFrames = 264;
inline constexpr int kProductSamples = 96;

// How many widened tiles stay in the second-level cache while frames pass under them.
int64_t TilesInCache();

// Sets each of the product's radiances to the sum of its block `block` alone. For reticles of one
// block, that is the radiance. The frames are row-major.
void SumProductBlock(const Product& product, int32_t block);

// As SumProductBlock, for column-major frames. column_sums.cc defines it.
void SumColumnBlock(const Product& product, int32_t block);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_PRODUCT_SUMS_H_
