// The register block, and what else the two product kernels share. Highway includes this once for
// each instruction set.
#if defined(RETICLE_CPU_PRODUCT_BLOCKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_PRODUCT_BLOCKS_INL_H_
#undef RETICLE_CPU_PRODUCT_BLOCKS_INL_H_
#else
#define RETICLE_CPU_PRODUCT_BLOCKS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/product_sums.h"
#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

// A register block is this many reticles by this many frames. Its size changes no result.
inline constexpr int kBlockSamples = kHas32Registers ? 4 : 2;
inline constexpr int kBlockFrames = kProductFrameStep;
// The most cache lines of later frames that are prefetched in one step.
inline constexpr int kStepLines = 2;

// The longest chain of multiplications that an accumulator has.
inline constexpr int kMostSteps = kTilePixels / kAccumulators;

struct alignas(kLanes * sizeof(double)) Lanes {
  double at[kLanes];
};

// One vector of accumulators for each reticle and frame of a register block, by reticle.
using BlockSums = std::array<Lanes, size_t{kBlockSamples} * kBlockFrames>;

// This stands for the frames' type once a pass's pixels have been widened into scratch memory.
struct Widened {};

// A frame with a pixel that is not finite has no finite sum under any reticle, unless the kernel
// hides pixels. So testing one reticle's sums shows whether hiding is needed.
HWY_INLINE bool IsFinite(const Lanes& sums) {
  const Vector loaded = hn::Load(Doubles(), sums.at);
  return hn::AllTrue(Doubles(), hn::IsFinite(loaded));
}

// Which of `count` sums a pass computes. In bit-reversed order, the fold only ever adds the newest
// two sums.
constexpr int BitReversed(int pass, int count) {
  int reversed = 0;
  for (int bit = 1; bit < count; bit *= 2) reversed = reversed * 2 + (pass / bit) % 2;
  return reversed;
}

// Spreads the prefetches of some later pixels evenly over the steps of a kernel's loop. All at
// once, they would fill the processor's queue of cache misses, and stall.
class Prefetcher {
 public:
  // There are `lines` offsets from `corner`. Step is called `steps` times at most, and lines past
  // that many are left to the processor.
  Prefetcher(uintptr_t corner, const std::ptrdiff_t* offsets, int lines, int steps)
      : corner_(corner),
        offsets_(offsets),
        stride_((std::min(lines, steps) << kFractionBits) / std::max(steps, 1)) {}

  HWY_INLINE void Step() {
    Prefetch<Cache::kSecond>(nullptr, corner_ + offsets_[position_ >> kFractionBits]);
    position_ += stride_;
  }

 private:
  static constexpr int kFractionBits = 16;

  uintptr_t corner_;
  const std::ptrdiff_t* offsets_;
  uint32_t stride_;  // This and position_ count lines, in fixed point.
  uint32_t position_ = 0;
};

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_PRODUCT_BLOCKS_INL_H_
