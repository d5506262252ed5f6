// The kernel for sparse sets.
#ifndef RETICLE_CPU_SPARSE_SUMS_H_
#define RETICLE_CPU_SPARSE_SUMS_H_

#include "core/planning/products.h"
#include "core/planning/sparse_plan.h"

namespace reticle::cpu {

// The most frames in one call.
inline constexpr int kSparseFrames = 32;

// Writes the radiances of the plan's samples, which are the product's, and may be at any offsets.
// The frames are of any type, and row-major. It skips NaNs if the product's scene says so.
void SumSparse(const Product& product, const SparsePlan& plan);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_SPARSE_SUMS_H_
