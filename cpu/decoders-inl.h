// How the kernels read pixels in each of the ways that they are stored. Highway includes this once
// for each instruction set.
#if defined(RETICLE_CPU_DECODERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_DECODERS_INL_H_
#undef RETICLE_CPU_DECODERS_INL_H_
#else
#define RETICLE_CPU_DECODERS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <utility>

#include "core/backend.h"
#include "cpu/byte_lookup.h"
#include "cpu/tile_view.h"
#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

// PlainPixels, BitPixels and BitTable are decoders: At(row, column) widens a vector of pixels. The
// column is a multiple of the vector's length.
template <typename T>
struct PlainPixels {
  static constexpr int kRunBytes = kAccumulators * sizeof(T);

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    return Widen(reinterpret_cast<const T*>(row) + column);
  }
};

#if HWY_TARGET == HWY_AVX3
// With AVX-512, each byte of bits is the mask that chooses one vector's values.
struct BitPixels {
  static constexpr int kRunBytes = kAccumulators / 8;

  explicit BitPixels(const float* values) : clear(values[0]), marked(values[1]) {}

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    const auto mask =
        hn::LoadMaskBits(Doubles(), reinterpret_cast<const uint8_t*>(row + column / 8));
    return hn::IfThenElse(mask, hn::Set(Doubles(), marked), hn::Set(Doubles(), clear));
  }

  double clear, marked;
};
#else
// Without AVX-512, a vector's bits are its index in a table of all the vectors that there can be.
struct BitPixels {
  static constexpr int kRunBytes = kAccumulators / 8;

  explicit BitPixels(const float* values) {
    for (int bits = 0; bits < 1 << kLanes; ++bits) {
      for (int lane = 0; lane < kLanes; ++lane) vectors[bits][lane] = values[bits >> lane & 1];
    }
  }

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    return hn::Load(
        Doubles(),
        vectors[static_cast<size_t>(row[column / 8]) >> column % 8 & ((1 << kLanes) - 1)]);
  }

  alignas(kLineBytes) double vectors[1 << kLanes][kLanes];
};
#endif

// Each byte of bits is the place of its eight pixels in a table. It is quicker than BitPixels, but
// takes about as long to make as a tile does to sum.
struct BitTable {
  static constexpr int kRunBytes = kAccumulators / 8;

  explicit BitTable(const float* values) {
    double fours[16][4];
    for (int i = 0; i < 16 * 4; ++i) fours[i / 4][i % 4] = values[i / 4 >> i % 4 & 1];
    for (int bits = 0; bits < 256; ++bits) {
      std::memcpy(eights[bits], fours[bits % 16], sizeof(fours[0]));
      std::memcpy(eights[bits] + 4, fours[bits / 16], sizeof(fours[0]));
    }
  }

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    return hn::Load(Doubles(), eights[static_cast<size_t>(row[column / 8])] + column % 8);
  }

  alignas(kLineBytes) double eights[256][8];
};

// Gives the kernels a set's pixels. Bytes become floats first, a tile or a row at a time.
class ReticleReader {
 public:
  // `set` must outlive the reader.
  explicit ReticleReader(const DeviceSet& set) : set_(set) {
    if (set.encoding == Encoding::kBytes && !set.steps.found())
      lookup_.emplace(set.values, HWY_TARGET == HWY_AVX3);
  }

  // Calls `visit` with the decoder for the tiles that View gives.
  template <typename Visit>
  HWY_INLINE void WithDecoder(const Visit& visit) const {
    set_.encoding == Encoding::kBits ? visit(BitPixels(set_.values)) : visit(PlainPixels<float>());
  }

  // Whether View points into the set itself for this tile, and makes no copy.
  bool InPlace(Rect tile) const {
    return set_.encoding == Encoding::kBits ||
           (set_.encoding == Encoding::kFloats && tile.width % kAccumulators == 0);
  }

  // A tile as floats or bits, which may be in `copy`. Pixels past the tile's edge are finite.
  TileView View(int32_t reticle, Rect tile, TileCopy& copy) const {
    if (set_.encoding == Encoding::kFloats) {
      return ViewOf(reinterpret_cast<const float*>(set_.reticle(reticle)), set_.shape.reticle, tile,
                    copy);
    }
    const TileView codes{CornerOf(set_, reticle, tile), set_.row_bytes()};
    if (set_.encoding == Encoding::kBits) return codes;
    auto* floats = reinterpret_cast<float*>(copy.bytes);
    for (int row = 0; row < tile.height; ++row, floats += kTileColumns)
      DecodeRow(codes.row(row), tile.width, floats);
    return {copy.bytes, kTileColumns * sizeof(float)};
  }

  // Decodes one row of a tile of a compact set. `floats` has room for kTileColumns.
  HWY_INLINE void DecodeRow(const std::byte* codes, int width, float* floats) const {
    const int runs = static_cast<int>(CeilDiv(width, kAccumulators));
    if (set_.encoding == Encoding::kBits) return DecodeBits(codes, runs, floats);
    std::byte padded[kTileColumns];
    if (width % kAccumulators != 0) {
      std::fill_n(padded + static_cast<ptrdiff_t>(runs - 1) * kAccumulators, kAccumulators,
                  std::byte{0});
      std::copy_n(std::exchange(codes, padded), width, padded);
    }
    if (lookup_) return lookup_->Decode(codes, runs, floats);
    set_.steps.step == 1 ? DecodeSteps<true>(codes, runs, floats)
                         : DecodeSteps<false>(codes, runs, floats);
  }

 private:
  using FloatTag = hn::CappedTag<float, kAccumulators>;
  static constexpr int kFloatLanes = static_cast<int>(hn::MaxLanes(FloatTag()));

  template <bool kWhole>
  HWY_INLINE void DecodeSteps(const std::byte* codes, int runs, float* floats) const {
    const FloatTag d;
    const auto zero = hn::Set(d, set_.steps.zero);
    const auto step = hn::Set(d, set_.steps.step);
    const auto step_rest = hn::Set(d, set_.steps.step_rest);
#pragma GCC unroll 2
    for (int i = 0; i < runs * kAccumulators; i += kFloatLanes) {
      const auto narrow =
          hn::LoadU(hn::Rebind<uint8_t, FloatTag>(), reinterpret_cast<const uint8_t*>(codes + i));
      const auto count =
          hn::Sub(hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<FloatTag>(), narrow)), zero);
      hn::Store(kWhole ? count : hn::MulAdd(count, step, hn::Mul(count, step_rest)), d, floats + i);
    }
  }

  HWY_INLINE void DecodeBits(const std::byte* codes, int runs, float* floats) const {
    alignas(kLineBytes) static constexpr auto kBits = [] {
      std::array<uint32_t, kAccumulators> bits{};
      for (size_t i = 0; i < bits.size(); ++i) bits[i] = 1U << i;
      return bits;
    }();
    const FloatTag d;
    const hn::RebindToUnsigned<FloatTag> words;
    const auto clear = hn::Set(d, set_.values[0]);
    const auto marked = hn::Set(d, set_.values[1]);
    for (int run = 0; run < runs; ++run, codes += sizeof(uint32_t), floats += kAccumulators) {
      uint32_t word = 0;
      std::memcpy(&word, codes, sizeof(word));
#pragma GCC unroll 4
      for (int i = 0; i < kAccumulators; i += kFloatLanes) {
        const auto is_marked = hn::TestBit(hn::Set(words, word), hn::Load(words, &kBits[i]));
        hn::Store(hn::IfThenElse(hn::RebindMask(d, is_marked), marked, clear), d, floats + i);
      }
    }
  }

  const DeviceSet& set_;
  std::optional<ByteLookup> lookup_;
};

// `corner` is where the tile begins in the set.
HWY_INLINE void PrefetchTile(const DeviceSet& set, const std::byte* corner, Rect tile) {
  for (int row = 0; row < tile.height; ++row) {
    Prefetch<Cache::kSecond>(corner, row * set.row_bytes(), RowBytes(set.encoding, tile.width));
  }
}

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_DECODERS_INL_H_
