// The CPU's kernel for the adjoint.
#ifndef RETICLE_CPU_ADJOINT_SUMS_H_
#define RETICLE_CPU_ADJOINT_SUMS_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/planning/bins.h"

namespace reticle::cpu {

// A part of a bin, in the images of some rows of weights. With a sparse set it is the whole bin.
struct AdjointTask {
  static constexpr int32_t kMostRows = 64;

  const Bin* bin;
  Rect rect;
  int64_t first_row;
  int32_t rows;
};

// The kernel pads each row of a block to a multiple of this.
inline constexpr int32_t kBlockColumnStep = 8;

// Cuts a rectangle into blocks, as wide as they can be, that have at most `pixels` once padded.
template <typename Visit>
void ForEachBlock(Rect rect, int64_t pixels, const Visit& visit) {
  const auto width = static_cast<int32_t>(
      std::min(RoundUp(rect.width, kBlockColumnStep), pixels - pixels % kBlockColumnStep));
  const auto height = static_cast<int32_t>(pixels / width);
  for (int32_t top = 0; top < rect.height; top += height) {
    for (int32_t left = 0; left < rect.width; left += width) {
      visit(Rect{rect.top + top, rect.left + left, std::min(height, rect.height - top),
                 std::min(width, rect.width - left)});
    }
  }
}

// Adds every chain of each task's bin to the images, with this machine's best instruction set. The
// thread must be in the standard floating-point environment.
void AddTerms(const BackProjection& projection, const BinPlan& plan,
              std::span<const AdjointTask> tasks);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_ADJOINT_SUMS_H_
