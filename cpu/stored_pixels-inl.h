// Widens pixels of the types that no scene is held in, and of the other byte order, as they are
// loaded. Highway includes this once for each instruction set.
#if defined(RETICLE_CPU_STORED_PIXELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_STORED_PIXELS_INL_H_
#undef RETICLE_CPU_STORED_PIXELS_INL_H_
#else
#define RETICLE_CPU_STORED_PIXELS_INL_H_
#endif

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/numerics/pixels.h"
#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

template <typename T, bool kBigEndian>
struct Stored {
  BitsFor<T> bits;
};

template <typename T>
inline constexpr bool kIsStored = false;
template <typename T, bool kBigEndian>
inline constexpr bool kIsStored<Stored<T, kBigEndian>> = true;

// A 32-bit integer has too many bits for its product to be exact, as a float64 has.
template <typename T, bool kBigEndian, bool kHides>
inline constexpr Arithmetic kArithmeticFor<Stored<T, kBigEndian>, kHides>{
    !HWY_NATIVE_FMA && sizeof(T) >= sizeof(float) && !std::is_same_v<T, float>,
    kHides && !std::is_integral_v<T>};

// Calls `visit` with a zero of the type that Widen takes for pixels of `type`.
template <typename Visit>
void WithLoadedType(PixelType type, const Visit& visit) {
  if (HeldType(type) == type) return WithPixelType(type, visit);
  WithStoredType(type, [&]<typename T>(T /*pixel*/) {
    if constexpr (sizeof(T) > 1) {
      if (IsBigEndian(type)) return visit(Stored<T, true>{});
    }
    if constexpr (!std::is_floating_point_v<T> && !std::is_same_v<T, uint8_t> &&
                  !std::is_same_v<T, uint16_t>)
      visit(Stored<T, false>{});
  });
}

template <typename T, bool kBigEndian>
HWY_INLINE Vector WidenOneByOne(const Stored<T, kBigEndian>* pixels) {
  BitsFor<T> bits[kLanes];
  std::memcpy(bits, pixels, sizeof(bits));
  double values[kLanes];
  for (int i = 0; i < kLanes; ++i) values[i] = ValueOfBits<T>(bits[i], kBigEndian);
  return hn::LoadU(Doubles(), values);
}

// For a lookup that reverses the bytes of each T. Each 16 bytes of a vector look only in their own.
template <typename T>
inline constexpr auto kReversedBytes = [] {
  std::array<uint8_t, sizeof(T) * kLanes> places{};
  for (size_t i = 0; i < places.size(); ++i) places[i] = (i ^ (sizeof(T) - 1)) % 16;
  return places;
}();

template <typename T, bool kBigEndian>
HWY_INLINE Vector Widen(const Stored<T, kBigEndian>* pixels) {
#if HWY_TARGET == HWY_SCALAR
  return WidenOneByOne(pixels);
#else
  const hn::Repartition<uint8_t, hn::Rebind<BitsFor<T>, Doubles>> bytes;
  auto loaded = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(pixels));
  if constexpr (kBigEndian)
    loaded = hn::TableLookupBytes(loaded, hn::LoadU(bytes, kReversedBytes<T>.data()));
  if constexpr (std::is_same_v<T, Float16>) {
#if HWY_TARGET == HWY_AVX3
    return {_mm512_cvtps_pd(_mm256_cvtph_ps(loaded.raw))};
#elif HWY_TARGET == HWY_AVX2
    return {_mm256_cvtps_pd(_mm_cvtph_ps(loaded.raw))};
#else
    return WidenOneByOne(pixels);  // Older versions of Highway lose infinities and NaNs here.
#endif
  } else if constexpr (std::is_same_v<T, uint32_t>) {
#if HWY_TARGET == HWY_AVX3
    return {_mm512_cvtepu32_pd(loaded.raw)};
#else
    const Doubles d;
    const hn::Rebind<int32_t, Doubles> words;
    const auto lowered = hn::Xor(hn::BitCast(words, loaded), hn::Set(words, INT32_MIN));
    return hn::Add(hn::PromoteTo(d, lowered), hn::Set(d, 0x1p31));
#endif
  } else {
    return WidenLoaded<T>(hn::BitCast(hn::Rebind<T, Doubles>(), loaded));
  }
#endif
}

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_STORED_PIXELS_INL_H_
