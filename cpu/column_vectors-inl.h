// Vectors for the kernel of column-major frames, whose lanes are tiles, one above another. Highway
// includes this once for each instruction set.
#if defined(RETICLE_CPU_COLUMN_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_COLUMN_VECTORS_INL_H_
#undef RETICLE_CPU_COLUMN_VECTORS_INL_H_
#else
#define RETICLE_CPU_COLUMN_VECTORS_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

inline constexpr int kTileVectorRows = kLanes * kTileRows;

// Takes the vectors as one sequence, and splits it into kStreams that follow one another: element i
// goes to stream i % kStreams. With a stream for each vector and lane, that is a transposition.
template <int kStreams, typename D, int kCount>
HWY_INLINE void Deinterleave([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D> (&vectors)[kCount]) {
#if HWY_TARGET != HWY_SCALAR  // Vectors of one lane need no moving.
  if constexpr (kStreams > 1) {
    hn::Vec<D> dealt[kCount];
#pragma GCC unroll 4
    for (int i = 0; i < kCount / 2; ++i) {
      dealt[i] = hn::ConcatEven(d, vectors[2 * i + 1], vectors[2 * i]);
      dealt[kCount / 2 + i] = hn::ConcatOdd(d, vectors[2 * i + 1], vectors[2 * i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) vectors[i] = dealt[i];
    Deinterleave<kStreams / 2>(d, vectors);
  }
#endif
}

// A frame's column under a tile vector, arranged so that one load gives a row of every tile. Floats
// are sorted by row. Integers move only in words of 64 bits, which takes fewer shuffles: each lane
// gets a word of its tile, and the load is moved along until the row's pixel is the word's lowest.
template <typename T>
struct ArrangedColumn {
  static constexpr bool kInWords = std::is_integral_v<T> && kLanes > 1;

  // Arranges kTileVectorRows pixels.
  HWY_INLINE void Fill(const T* pixels) {
    if constexpr (kLanes == 1) {
      std::memcpy(arranged, pixels, sizeof(arranged));
    } else {
      const hn::Repartition<T, Doubles> narrow;
      const hn::Repartition<std::conditional_t<kInWords, uint64_t, T>, Doubles> moved;
      hn::Vec<decltype(moved)> vectors[sizeof(T)];
#pragma GCC unroll 8
      for (size_t i = 0; i < sizeof(T); ++i) {
        vectors[i] = hn::BitCast(moved, hn::LoadU(narrow, pixels + i * hn::MaxLanes(narrow)));
      }
      Deinterleave<kInWords ? sizeof(T) : kTileRows>(moved, vectors);
#pragma GCC unroll 8
      for (size_t i = 0; i < sizeof(T); ++i) {
        hn::Store(hn::BitCast(narrow, vectors[i]), narrow, arranged + i * hn::MaxLanes(narrow));
      }
    }
  }

  // Where a row begins among the arranged pixels.
  static constexpr int PlaceOf(unsigned row) {
    constexpr unsigned kTogether = kInWords ? sizeof(uint64_t) / sizeof(T) : 1;
    return static_cast<int>(row / kTogether * kTogether * kLanes + row % kTogether);
  }

  // The load may read, and ignore, a few bytes past the column.
  HWY_INLINE Vector WidenRow(int place) const {
    if constexpr (kInWords) {
      // The float64 2^52, with an integer n written in its lowest bits, equals 2^52 + n.
      const Doubles d;
      const hn::RebindToUnsigned<Doubles> words;
      const Vector power = hn::Set(d, 0x1p52);
      const auto word =
          hn::BitCast(words, hn::LoadU(hn::Repartition<T, Doubles>(), arranged + place));
      const auto sum =
          hn::OrAnd(hn::BitCast(words, power), word, hn::Set(words, hwy::LimitsMax<T>()));
      return hn::Sub(hn::BitCast(d, sum), power);
    } else {
      return Widen(arranged + place);
    }
  }

  alignas(kLanes * sizeof(double)) T arranged[kTileVectorRows];
};

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_COLUMN_VECTORS_INL_H_
