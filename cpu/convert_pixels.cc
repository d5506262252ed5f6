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
void ConvertAll(const std::byte* from, int64_t count, std::byte* to) {
  int64_t done = 0;
  for (; done + kAccumulators <= count; done += kAccumulators) {
    ConvertRun<From, To, kBigEndian, kAccumulators>(from + done * sizeof(From),
                                                    to + done * sizeof(To));
  }
  for (; done < count; ++done) {
    ConvertRun<From, To, kBigEndian, 1>(from + done * sizeof(From), to + done * sizeof(To));
    asm("");  // Keeps the compiler from vectorising these few too.
  }
}

void ConvertPixelsHere(const std::byte* from, PixelType from_type, int64_t count, std::byte* to,
                       PixelType to_type) {
  WithStoredType(from_type, [&]<typename From>(From /*pixel*/) {
    WithPixelType(to_type, [&]<typename To>(To /*pixel*/) {
      constexpr bool kKeepsSign = std::is_floating_point_v<To> || std::is_unsigned_v<From>;
      if constexpr ((sizeof(To) > sizeof(From) && kKeepsSign) || std::is_same_v<To, From>) {
        constexpr bool kHasOrder = sizeof(From) > 1;
        IsBigEndian(from_type) ? ConvertAll<From, To, kHasOrder>(from, count, to)
                               : ConvertAll<From, To, false>(from, count, to);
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

void ConvertPixels(const std::byte* from, PixelType from_type, int64_t count, std::byte* to,
                   PixelType to_type) {
  HWY_DYNAMIC_DISPATCH(ConvertPixelsHere)(from, from_type, count, to, to_type);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
