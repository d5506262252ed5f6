// What the adjoint's kernels share: finding a pixel in the images, and a term's weight.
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

__device__ inline double WeightOf(const SampleWeights& weights, int row, int term) {
  const TermShare from = weights.shares != nullptr ? weights.shares[term] : TermShare{1, term};
  const StridedMatrix& samples = weights.samples;
  const std::byte* weight =
      samples.corner + row * samples.row_stride + from.sample * samples.column_stride;
  return __dmul_rn(LoadAnyPixel(weight, samples.type), from.share);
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
