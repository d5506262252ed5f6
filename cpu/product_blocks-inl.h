// What the two product kernels share. Highway includes it once for each instruction set, which this
// guard allows.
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

// The block in registers. It changes no result.
inline constexpr int kBlockSamples = kHas32Registers ? 4 : 2;
inline constexpr int kBlockFrames = kProductFrameStep;
// The most cache lines of later frames that are prefetched in one step.
inline constexpr int kStepLines = 2;

// The longest chain of multiplications that an accumulator has.
inline constexpr int kMostSteps = kTilePixels / kAccumulators;

struct alignas(kLanes * sizeof(double)) Lanes {
  double at[kLanes];
};

// One vector of accumulators for each reticle and frame of a block, by reticle.
using BlockSums = std::array<Lanes, size_t{kBlockSamples} * kBlockFrames>;

// Stands for the frames' type once a turn's pixels have been widened into a kernel's scratch
// memory.
struct Widened {};

// If a pixel of a frame is not finite, nor is its sum under any reticle, unless the kernel hides
// it.
HWY_INLINE bool IsFinite(const Lanes& sums) {
  const Vector loaded = hn::Load(Doubles(), sums.at);
  return hn::AllTrue(Doubles(), hn::IsFinite(loaded));
}

// Which of `count` sums has this turn. They go in the order of their reversed bits, so that the
// fold only ever adds the newest two.
constexpr int BitReversed(int pass, int count) {
  int reversed = 0;
  for (int bit = 1; bit < count; bit *= 2) reversed = reversed * 2 + (pass / bit) % 2;
  return reversed;
}

// Spreads the prefetches of some later pixels evenly over the steps of the work in hand. All at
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
  uint32_t stride_;  // In lines, as is the position, with a fraction.
  uint32_t position_ = 0;
};

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_PRODUCT_BLOCKS_INL_H_
