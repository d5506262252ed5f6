// Vectors for the kernel of column-major frames, whose lanes are tiles, one above another. Highway
// includes this once for each instruction set.
#if defined(RETICLE_CPU_COLUMN_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_COLUMN_VECTORS_INL_H_
#undef RETICLE_CPU_COLUMN_VECTORS_INL_H_
#else
#define RETICLE_CPU_COLUMN_VECTORS_INL_H_
#endif

#include <cstdint>
#include <type_traits>

#include "cpu/product_blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

// The rows of as many tiles as a vector has lanes.
inline constexpr int kBandRows = kLanes * kTileRows;

// Takes the vectors as one sequence, and deals its elements out to kHands in turn, which then
// follow one another. With a hand for each vector and each lane, that is a transposition.
template <int kHands, typename D, int kCount>
HWY_INLINE void Deinterleave([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D> (&vectors)[kCount]) {
#if HWY_TARGET != HWY_SCALAR  // One lane is already so.
  if constexpr (kHands > 1) {
    hn::Vec<D> dealt[kCount];
#pragma GCC unroll 4
    for (int i = 0; i < kCount / 2; ++i) {
      dealt[i] = hn::ConcatEven(d, vectors[2 * i + 1], vectors[2 * i]);
      dealt[kCount / 2 + i] = hn::ConcatOdd(d, vectors[2 * i + 1], vectors[2 * i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) vectors[i] = dealt[i];
    Deinterleave<kHands / 2>(d, vectors);
  }
#endif
}

// Widens the kBandRows pixels of a column. Row r of every tile goes to `rows[r * pitch]`.
template <typename T>
HWY_INLINE void WidenColumn(const T* pixels, Lanes* rows, int64_t pitch) {
  const Doubles d;
  if constexpr (kLanes == 1) {
    for (int row = 0; row < kTileRows; ++row)
      hn::Store(Widen(pixels + row), d, rows[row * pitch].at);
  } else if constexpr (std::is_integral_v<T>) {
    // Each 64-bit lane gets several rows of one tile. A pixel's bits, under the exponent of a power
    // of two that makes the last of them worth 1, are that power plus the pixel.
    constexpr int kBits = 8 * sizeof(T);
    constexpr int kRowsInHalf = 32 / kBits;
    const hn::RebindToUnsigned<Doubles> words;
    const hn::Repartition<T, Doubles> narrow;
    hn::Vec<decltype(words)> packed[sizeof(T)];
#pragma GCC unroll 2
    for (size_t i = 0; i < sizeof(T); ++i) {
      packed[i] = hn::BitCast(words, hn::LoadU(narrow, pixels + i * hn::MaxLanes(narrow)));
    }
    Deinterleave<sizeof(T)>(words, packed);
#pragma GCC unroll 8
    for (int row = 0; row < kTileRows; ++row) {
      const auto word = packed[row / kRowsInHalf / 2];
      const auto half = row / kRowsInHalf % 2 == 0 ? word : hn::ShiftRight<32>(word);
      const int shift = row % kRowsInHalf * kBits;
      const Vector power = hn::Set(d, static_cast<double>(uint64_t{1} << (52 - shift)));
      const auto mask = hn::Set(words, ((uint64_t{1} << kBits) - 1) << shift);
      const Vector sum = hn::BitCast(d, hn::OrAnd(hn::BitCast(words, power), half, mask));
      hn::Store(hn::Sub(sum, power), d, rows[row * pitch].at);
    }
  } else {
    const hn::Repartition<T, Doubles> narrow;
    hn::Vec<decltype(narrow)> vectors[sizeof(T)];
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(T); ++i) {
      vectors[i] = hn::LoadU(narrow, pixels + i * hn::MaxLanes(narrow));
    }
    Deinterleave<kTileRows>(narrow, vectors);
    HWY_ALIGN T by_row[kBandRows];
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(T); ++i)
      hn::Store(vectors[i], narrow, by_row + i * hn::MaxLanes(narrow));
#pragma GCC unroll 8
    for (int64_t row = 0; row < kTileRows; ++row)
      hn::Store(Widen(by_row + row * kLanes), d, rows[row * pitch].at);
  }
}

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_COLUMN_VECTORS_INL_H_
