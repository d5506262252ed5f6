// The kernel for a lone frame that memory does not bound: only some tiles are wanted, or most are
// all 0, or the reticles are bits. It widens a tile of the scene once, and passes the reticles over
// it.
#ifndef RETICLE_CPU_TILE_SUMS_H_
#define RETICLE_CPU_TILE_SUMS_H_

#include <cstdint>
#include <span>

#include "core/backend.h"

namespace reticle::cpu {

inline constexpr int64_t kMostListedSamples = 256;

// Sets sums[i][t % kTilesPerBlock] to the sum of tile t, for each of the scan's samples i and each
// t in `tiles`. There are at most kMostListedSamples samples, all at one offset, and the tiles are
// in one block.
void SumListedTiles(const Scan& scan, std::span<const int32_t> tiles,
                    std::span<double* const> sums);

// SumListedTiles and SumTilesByRows multiply even by 0, so a hidden pixel that is not finite makes
// a sum NaN. This sums each such tile again without its hidden pixels.
void SumNanTilesAgain(const Scan& scan, std::span<const int32_t> tiles,
                      std::span<double* const> sums);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_TILE_SUMS_H_
