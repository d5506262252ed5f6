// For each way of storing pixels, a class whose At(row, column) widens a vector of them. The column
// is a multiple of the vector's length. Highway includes this once for each instruction set.
#if defined(RETICLE_CPU_DECODERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_DECODERS_INL_H_
#undef RETICLE_CPU_DECODERS_INL_H_
#else
#define RETICLE_CPU_DECODERS_INL_H_
#endif

#include <cstddef>
#include <optional>

#include "core/backend.h"
#include "cpu/byte_lookup.h"
#include "cpu/tile_view.h"
#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

template <typename T>
struct PlainPixels {
  static constexpr int kRunBytes = kAccumulators * sizeof(T);

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    return Widen(reinterpret_cast<const T*>(row) + column);
  }
};

struct BytesInSteps {
  static constexpr int kRunBytes = kAccumulators;

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    const hn::Rebind<float, Doubles> d;
    const auto codes = hn::PromoteTo(
        hn::Rebind<int32_t, Doubles>(),
        hn::LoadU(hn::Rebind<uint8_t, Doubles>(), reinterpret_cast<const uint8_t*>(row + column)));
    const auto count = hn::Sub(hn::ConvertTo(d, codes), hn::Set(d, steps.zero));
    return hn::PromoteTo(Doubles(), hn::MulAdd(count, hn::Set(d, steps.step),
                                               hn::Mul(count, hn::Set(d, steps.step_rest))));
  }

  EvenSteps steps;
};

#if HWY_TARGET == HWY_AVX3
// A byte is a mask register's worth.
struct Bits {
  static constexpr int kRunBytes = kAccumulators / 8;

  explicit Bits(const float* values) : clear(values[0]), marked(values[1]) {}

  static HWY_INLINE auto MaskAt(const std::byte* row, size_t column) {
    return hn::LoadMaskBits(Doubles(), reinterpret_cast<const uint8_t*>(row + column / 8));
  }

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    return hn::IfThenElse(MaskAt(row, column), hn::Set(Doubles(), marked),
                          hn::Set(Doubles(), clear));
  }

  double clear, marked;
};
#else
// A vector's bits pick it from a table of all the vectors that there can be.
struct Bits {
  static constexpr int kRunBytes = kAccumulators / 8;

  explicit Bits(const float* values) {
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

// Gives the kernels a set's tiles, and the decoder to read them with.
class ReticleReader {
 public:
  // Room for one tile on its way.
  struct Copies {
    TileCopy padded;
    TileCopy looked_up;
  };

  // The set must outlive it.
  explicit ReticleReader(const DeviceSet& set) : set_(set) {
    if (set.encoding == Encoding::kBytes && !set.steps.found()) lookup_.emplace(set.values);
  }

  // Whether such a tile is read where it lies.
  bool InPlace(Rect tile) const {
    return !lookup_ && (set_.encoding == Encoding::kBits || tile.width % kAccumulators == 0);
  }

  TileView View(int32_t reticle, Rect tile, Copies& copies) const {
    const TileView view = ViewOf(set_, reticle, tile, copies.padded);
    return lookup_
               ? lookup_->Decode(view, TileExtent(tile), copies.looked_up, HWY_TARGET == HWY_AVX3)
               : view;
  }

  template <typename Visit>
  HWY_INLINE void WithDecoder(const Visit& visit) const {
    if (set_.encoding == Encoding::kFloats || lookup_) return visit(PlainPixels<float>());
    if (set_.encoding == Encoding::kBits) return visit(Bits(set_.values));
    if (set_.steps.step == 1 && set_.steps.zero == 0) return visit(PlainPixels<uint8_t>());
    return visit(BytesInSteps{set_.steps});
  }

 private:
  const DeviceSet& set_;
  std::optional<ByteLookup> lookup_;
};

// `corner` is where the tile begins in the set.
HWY_INLINE void PrefetchTile(const DeviceSet& set, const std::byte* corner, Rect tile) {
  for (int row = 0; row < tile.height; ++row) {
    Prefetch<Cache::kSecond>(corner, row * set.row_bytes(), RowBytes(set.encoding, tile.width));
  }
}

// The sum of a tile that is all 0 over these pixels of a scene: 0, or NaN if any is not finite.
template <typename T>
double SumZeroTile(TileView scene, TileExtent extent) {
  if constexpr (std::is_integral_v<T>) {
    return 0;
  } else {
    const Doubles d;
    Vector sums[kVectors];
    for (Vector& sum : sums) sum = hn::Zero(d);
    for (int row = 0; row < extent.rows; ++row) {
      for (int run = 0; run < extent.runs; ++run) {
#pragma GCC unroll 8
        for (int i = 0; i < kVectors; ++i) {
          const Vector pixels =
              PlainPixels<T>().At(scene.row(row), run * kAccumulators + i * kLanes);
          sums[i] = hn::MulAdd(pixels, hn::Zero(d), sums[i]);
        }
      }
    }
    Accumulators all;
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) hn::Store(sums[i], d, all.sums + i * kLanes);
    return Fold(all.sums);
  }
}

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_DECODERS_INL_H_
