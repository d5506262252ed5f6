// The vector arithmetic that all the CPU's kernels share. Highway includes it once for each
// instruction set, which this guard allows.
#if defined(RETICLE_CPU_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_VECTORS_INL_H_
#undef RETICLE_CPU_VECTORS_INL_H_
#else
#define RETICLE_CPU_VECTORS_INL_H_
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/numerics/summation.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, kAccumulators>;
using Vector = hn::Vec<Doubles>;

inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Doubles()));
// This many vectors hold a tile's accumulators.
inline constexpr int kVectors = kAccumulators / kLanes;
inline constexpr bool kHas32Registers = HWY_TARGET <= HWY_AVX3 || HWY_TARGET == HWY_NEON;
inline constexpr int kLineBytes = 64;

struct alignas(kLineBytes) Accumulators {
  double sums[kAccumulators];
};

template <typename T>
HWY_INLINE Vector WidenLoaded(hn::Vec<hn::Rebind<T, Doubles>> narrow) {
  const Doubles d;
  if constexpr (std::is_same_v<T, double>) {
    return narrow;
  } else if constexpr (sizeof(T) == sizeof(float)) {
    return hn::PromoteTo(d, narrow);
#if HWY_TARGET == HWY_AVX3
  } else if constexpr (std::is_same_v<T, uint16_t>) {
    // Converting by way of 64-bit integers takes one operation fewer.
    return {_mm512_cvtepi64_pd(_mm512_maskz_cvtepu16_epi64(0xFF, narrow.raw))};
  } else if constexpr (std::is_same_v<T, int16_t>) {
    return {_mm512_cvtepi64_pd(_mm512_maskz_cvtepi16_epi64(0xFF, narrow.raw))};
#endif
  } else {
    return hn::PromoteTo(d, hn::PromoteTo(hn::Rebind<int32_t, Doubles>(), narrow));
  }
}

template <typename T>
HWY_INLINE Vector Widen(const T* pixels) {
  return WidenLoaded<T>(hn::LoadU(hn::Rebind<T, Doubles>(), pixels));
}

// Which lanes of the vector that begins at `column` are in the columns from `first` up to `end`.
HWY_INLINE hn::Mask<Doubles> LanesBetween(int column, int first, int end) {
  const Doubles d;
  return hn::AndNot(hn::FirstN(d, std::clamp(first - column, 0, kLanes)),
                    hn::FirstN(d, std::clamp(end - column, 0, kLanes)));
}

// How a kernel adds a product.
struct Arithmetic {
  // Whether to call std::fma, since MulAdd rounds the product on targets with no FMA. Only a
  // float64 scene needs that: a product of 24-bit numbers is exact.
  bool slow_fma = false;
  // Whether to leave out the scene's pixel where the reticle is 0. That matters only if the pixel
  // is not finite, so a kernel first goes without, and hides only once a sum has shown the need.
  bool hides = false;
};

template <typename T, bool kHides = false>
inline constexpr Arithmetic kArithmeticFor{!HWY_NATIVE_FMA && std::is_same_v<T, double>,
                                           kHides&& std::is_floating_point_v<T>};

// sum + reticle * scene, rounded once.
template <Arithmetic kHow>
HWY_INLINE Vector AddProducts(Vector reticle, Vector scene, Vector sum) {
  const Doubles d;
  if constexpr (kHow.hides) {
    const auto is_open = hn::Ne(reticle, hn::Zero(d));
#if HWY_TARGET == HWY_AVX3
    return {_mm512_mask3_fmadd_pd(reticle.raw, scene.raw, sum.raw, is_open.raw)};
#else
    return AddProducts<Arithmetic{kHow.slow_fma}>(reticle, hn::IfThenElseZero(is_open, scene), sum);
#endif
  } else if constexpr (!kHow.slow_fma) {
    return hn::MulAdd(reticle, scene, sum);
  } else {
    double terms[3][kLanes];
    hn::StoreU(reticle, d, terms[0]);
    hn::StoreU(scene, d, terms[1]);
    hn::StoreU(sum, d, terms[2]);
    for (int i = 0; i < kLanes; ++i) terms[2][i] = std::fma(terms[0][i], terms[1][i], terms[2][i]);
    return hn::LoadU(d, terms[2]);
  }
}

template <int kHalf = kAccumulators / 2>
HWY_INLINE double Fold(double* accumulators) {
  const hn::CappedTag<double, kHalf> d;
#pragma GCC unroll 8
  for (size_t i = 0; i < kHalf; i += hn::MaxLanes(d)) {
    hn::StoreU(hn::Add(hn::LoadU(d, accumulators + i), hn::LoadU(d, accumulators + kHalf + i)), d,
               accumulators + i);
  }
  if constexpr (kHalf == 1) {
    return accumulators[0];
  } else {
    return Fold<kHalf / 2>(accumulators);
  }
}

// Where a prefetch puts its line. The numbers are __builtin_prefetch's.
enum class Cache { kNone = 0, kSecond = 2, kFirst = 3 };

// Prefetches `bytes` from `offset` past `base`. That may be outside the image, where pointer
// arithmetic is undefined, so the address is an integer.
template <Cache kCache>
HWY_INLINE void Prefetch(const void* base, uintptr_t offset, uintptr_t bytes = kLineBytes) {
  if constexpr (kCache != Cache::kNone) {
    const uintptr_t start = reinterpret_cast<uintptr_t>(base) + offset;
#pragma GCC unroll 16
    for (uintptr_t line = 0; line < bytes; line += kLineBytes) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(start + line), 0, static_cast<int>(kCache));
    }
  }
}

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_VECTORS_INL_H_
