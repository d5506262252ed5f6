// The kernel for a lone frame, all of whose tiles are wanted. Memory bounds it, so it reads a row
// at a time, in order.
#ifndef RETICLE_CPU_ROW_SUMS_H_
#define RETICLE_CPU_ROW_SUMS_H_

#include <cstdint>
#include <span>

#include "core/backend.h"

namespace reticle::cpu {

// This many consecutive samples at one offset share each read of the scene.
inline constexpr int kGroupSamples = 4;

// Sets sums[i][t] to the sum of tile t of block `block`, for each of the scan's samples i. A sum
// that is NaN may owe that to a hidden pixel: see SumNanTilesAgain.
void SumTilesByRows(const Scan& scan, int32_t block, std::span<double* const> sums);

// Adds up `count` sums, of tiles or of blocks, that are `stride` apart, by dealing them as
// docs/numerics.md defines. A NaN comes out canonical.
double Deal(const double* first, int32_t count, int64_t stride = 1);

// The name of the instruction set that the kernels use: this machine's best.
const char* InstructionSet();

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_ROW_SUMS_H_
