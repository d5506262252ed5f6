// The arithmetic of the CPU back end, in the order of core/summation.h.
#ifndef RETICLE_CPU_BLOCK_SUM_H_
#define RETICLE_CPU_BLOCK_SUM_H_

#include <cstdint>
#include <span>

#include "core/backend.h"

namespace reticle::cpu {

// This many samples in a row at one offset are summed together, which is faster.
inline constexpr int kGroupSamples = 4;

// Sets sums[i] to block `block` of placements[i], with this machine's best instruction set.
void SumBlocks(const DeviceScene& scene, const DeviceSet& set,
               std::span<const Placement> placements, int32_t block, std::span<double> sums);

// The radiance of a sample whose block sums are `stride` apart.
double SumOfBlocks(const double* first, int32_t blocks, int64_t stride);

// The name of the instruction set that SumBlocks uses.
const char* InstructionSet();

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_BLOCK_SUM_H_
