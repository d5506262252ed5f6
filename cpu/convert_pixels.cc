// Plain loops, which the compiler vectorises for each instruction set.
#include "cpu/convert_pixels.h"

#include <cstring>

#include "core/numerics/pixels.h"
#include "core/numerics/summation.h"
#include "cpu/highway_targets.h"

// Highway compiles this file once for each instruction set.
#define HWY_TARGET_INCLUDE "cpu/convert_pixels.cc"
#include "hwy/foreach_target.h"
// Headers of vector code must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

template <typename From, typename To, bool kBigEndian, int kCount>
HWY_INLINE void ConvertRun(const std::byte* HWY_RESTRICT from, std::byte* HWY_RESTRICT to) {
  for (int i = 0; i < kCount; ++i) {
    BitsFor<From> bits;
    std::memcpy(&bits, from + i * sizeof(From), sizeof(From));
    const auto pixel = static_cast<To>(ValueOfBits<From>(bits, kBigEndian));
    std::memcpy(to + i * sizeof(To), &pixel, sizeof(To));
  }
}

template <typename From, typename To, bool kBigEndian>
void ConvertRows(const PixelRows& rows, std::byte* to, int64_t to_pitch) {
  const std::byte* from = rows.corner;
  const int64_t width = rows.width;
  const int64_t pitch = rows.pitch;
  for (int64_t left = rows.height; left > 0; --left, from += pitch, to += to_pitch) {
    int64_t done = 0;
    for (; done + kAccumulators <= width; done += kAccumulators) {
      ConvertRun<From, To, kBigEndian, kAccumulators>(from + done * sizeof(From),
                                                      to + done * sizeof(To));
    }
    for (; done < width; ++done) {
      ConvertRun<From, To, kBigEndian, 1>(from + done * sizeof(From), to + done * sizeof(To));
      asm("");  // Keeps the compiler from vectorising these few too.
    }
  }
}

void ConvertPixelsHere(const PixelRows& from, PixelType type, std::byte* to, int64_t to_pitch) {
  WithStoredType(from.type, [&]<typename From>(From /*pixel*/) {
    WithPixelType(type, [&]<typename To>(To /*pixel*/) {
      if constexpr (sizeof(To) > sizeof(From) || std::is_same_v<To, From>) {
        constexpr bool kHasOrder = sizeof(From) > 1;
        IsBigEndian(from.type) ? ConvertRows<From, To, kHasOrder>(from, to, to_pitch)
                               : ConvertRows<From, To, false>(from, to, to_pitch);
      }
    });
  });
}

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(ConvertPixelsHere);

void ConvertPixels(const PixelRows& from, PixelType type, std::byte* to, int64_t to_pitch) {
  if (from.type != type) return HWY_DYNAMIC_DISPATCH(ConvertPixelsHere)(from, type, to, to_pitch);
  for (int64_t row = 0; row < from.height; ++row) {
    std::memcpy(to + row * to_pitch, from.corner + row * from.pitch, from.width * PixelBytes(type));
  }
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
