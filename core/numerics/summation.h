// The order in which a radiance is summed: numerics version 1, which docs/numerics.md defines to
// the bit. Every later release serves it, so nothing here is a tuning constant.
#ifndef RETICLE_CORE_NUMERICS_SUMMATION_H_
#define RETICLE_CORE_NUMERICS_SUMMATION_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/numerics/host_device.h"
#include "reticle/geometry.h"

namespace reticle {

inline constexpr uint32_t kNumericsVersion = 1;

inline constexpr int kAccumulators = 32;
inline constexpr int kTileRows = 8;
inline constexpr int kTileColumns = 128;
inline constexpr int kTilePixels = kTileRows * kTileColumns;
inline constexpr int kTilesPerBlock = 1024;

// The bits of every radiance that is not a number.
inline constexpr uint64_t kCanonicalNanBits = 0x7FF8000000000000;

RETICLE_HOST_DEVICE double WithCanonicalNan(double sum) {
  return std::isnan(sum) ? std::bit_cast<double>(kCanonicalNanBits) : sum;
}

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

constexpr int32_t TilesAcross(Shape reticle) {
  return static_cast<int32_t>(CeilDiv(reticle.width, kTileColumns));
}

constexpr int32_t TileCount(Shape reticle) {
  return TilesAcross(reticle) * static_cast<int32_t>(CeilDiv(reticle.height, kTileRows));
}

// The pixels of the reticle that are in that tile.
constexpr Rect TileRect(Shape reticle, int32_t tile) {
  const int32_t top = tile / TilesAcross(reticle) * kTileRows;
  const int32_t left = tile % TilesAcross(reticle) * kTileColumns;
  return {top, left, std::min(kTileRows, reticle.height - top),
          std::min(kTileColumns, reticle.width - left)};
}

constexpr int32_t BlockCount(Shape reticle) {
  return static_cast<int32_t>(CeilDiv(TileCount(reticle), kTilesPerBlock));
}

constexpr int32_t TilesIn(Shape reticle, int32_t block) {
  return std::min(int32_t{kTilesPerBlock}, TileCount(reticle) - block * kTilesPerBlock);
}

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_SUMMATION_H_
