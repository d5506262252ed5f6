// For each way of storing pixels, a class whose At(row, column) widens a vector of them. The column
// is a multiple of the vector's length. Highway includes this once for each instruction set.
#if defined(RETICLE_CPU_DECODERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_DECODERS_INL_H_
#undef RETICLE_CPU_DECODERS_INL_H_
#else
#define RETICLE_CPU_DECODERS_INL_H_
#endif

#include <cstddef>

#include "core/backend.h"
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

HWY_INLINE auto LoadCodes(const std::byte* codes) {
  return hn::PromoteTo(
      hn::Rebind<int32_t, Doubles>(),
      hn::LoadU(hn::Rebind<uint8_t, Doubles>(), reinterpret_cast<const uint8_t*>(codes)));
}

struct BytesInSteps {
  static constexpr int kRunBytes = kAccumulators;

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    const hn::Rebind<float, Doubles> d;
    const auto count = hn::Sub(hn::ConvertTo(d, LoadCodes(row + column)), hn::Set(d, steps.zero));
    return hn::PromoteTo(Doubles(), hn::MulAdd(count, hn::Set(d, steps.step),
                                               hn::Mul(count, hn::Set(d, steps.step_rest))));
  }

  EvenSteps steps;
};

struct BytesInTable {
  static constexpr int kRunBytes = kAccumulators;

  HWY_INLINE Vector At(const std::byte* row, size_t column) const {
    return hn::PromoteTo(
        Doubles(), hn::GatherIndex(hn::Rebind<float, Doubles>(), values, LoadCodes(row + column)));
  }

  const float* values;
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

// Calls `visit` with the decoder of the set's pixels.
template <typename Visit>
HWY_INLINE void WithDecoder(const DeviceSet& set, const Visit& visit) {
  if (set.encoding == Encoding::kFloats) return visit(PlainPixels<float>());
  if (set.encoding == Encoding::kBits) return visit(Bits(set.values));
  if (set.steps.found()) return visit(BytesInSteps{set.steps});
  return visit(BytesInTable{set.values});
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
