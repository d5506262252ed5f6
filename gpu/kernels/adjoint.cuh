// What the adjoint's kernels share: a thread's pixels of a bin, and reading a term over them.
#ifndef RETICLE_GPU_KERNELS_ADJOINT_CUH_
#define RETICLE_GPU_KERNELS_ADJOINT_CUH_

#include "core/numerics/adjoint.h"
#include "gpu/kernels/adjoint_tables.h"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {

// A pixel of the scene. One that is past the end of its bin is where no term reaches.
struct ScenePixel {
  static constexpr int kNowhere = 1 << 24;

  int row;
  int column;

  // The pixel with that place in the reading order of `rect`.
  __device__ static ScenePixel In(Rect rect, uint32_t place) {
    const auto row = static_cast<int>(place / rect.width);
    return {row < rect.height ? rect.top + row : kNowhere,
            rect.left + static_cast<int>(place % rect.width)};
  }

  __device__ bool exists() const { return row != kNowhere; }
  __device__ double* Of(const ImageRegions& images, int image) const {
    return images.first + image * images.pitch + (row - images.region.top) * images.region.width +
           (column - images.region.left);
  }
};

__device__ inline TermUse LoadUse(const TermUse* use) {
  const int4 words = __ldg(reinterpret_cast<const int4*>(use));
  return {words.x, words.y, static_cast<uint32_t>(words.z), words.w};
}

// The pixel of a stored reticle that lies over the scene's, or 0 if none does.
template <Encoding kEncoding>
__device__ float PixelOver(const SetView& set, const TermUse& use, ScenePixel at) {
  const uint32_t y = at.row - use.top;
  const uint32_t x = at.column - use.left;
  const bool inside = y < set.reticle.height && x < set.reticle.width;
  const auto pitch = static_cast<uint32_t>(RowBytes(kEncoding, set.reticle.width));
  const std::byte* reticle = set.pixels + use.source * (uint64_t{pitch} * set.reticle.height);
  const std::byte* row = reticle + uint64_t{y} * pitch;
  if constexpr (kEncoding == Encoding::kFloats) {
    return inside ? __ldg(reinterpret_cast<const float*>(row) + x) : 0;
  } else if constexpr (kEncoding == Encoding::kBytes) {
    return inside ? __ldg(set.values + __ldg(reinterpret_cast<const uint8_t*>(row) + x)) : 0;
  } else {
    const uint32_t word = inside ? __ldg(reinterpret_cast<const uint32_t*>(row) + x / 32) : 0;
    const float clear = __ldg(set.values);
    const float marked = __ldg(set.values + 1);
    return !inside ? 0 : (word >> x % 32 & 1) != 0 ? marked : clear;
  }
}

// Calls `visit` with a std::integral_constant of a dense set's encoding.
template <typename Visit>
auto WithEncoding(Encoding encoding, const Visit& visit) {
  using enum Encoding;
  if (encoding == kBytes) return visit(std::integral_constant<Encoding, kBytes>());
  if (encoding == kBits) return visit(std::integral_constant<Encoding, kBits>());
  return visit(std::integral_constant<Encoding, kFloats>());
}

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_ADJOINT_CUH_
