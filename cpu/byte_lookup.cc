// Decodes bytes by AVX-512 VBMI's permutations where there are any, and otherwise one by one.
#include "cpu/byte_lookup.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <array>
#include <bit>

namespace reticle::cpu {
namespace {

#if defined(__x86_64__)
// Unpacking interleaves within each quarter of a vector, so the codes are first put in this order,
// from which the floats come out in reading order.
constexpr std::array<uint8_t, 64> kInterleavedOrder = [] {
  std::array<uint8_t, 64> order{};
  for (int i = 0; i < 64; ++i) order[i] = i / 4 % 4 * 16 + i / 16 * 4 + i % 4;
  return order;
}();

// With AVX-512 VBMI, two registers are a table of 128 bytes, in which 64 are looked up at once.
__attribute__((target("avx512f,avx512bw,avx512vbmi"))) void DecodeInRegisters(
    const uint8_t (&planes)[sizeof(float)][kByteValues], const std::byte* codes, int runs,
    float* floats) {
  const __m512i order = _mm512_loadu_si512(kInterleavedOrder.data());
  for (ptrdiff_t run = 0; run < runs; run += 2) {
    const __mmask64 present = run + 1 < runs ? ~uint64_t{0} : 0xFFFFFFFF;
    const __m512i index = _mm512_maskz_permutexvar_epi8(
        ~uint64_t{0}, order, _mm512_maskz_loadu_epi8(present, codes + run * kAccumulators));
    const __mmask64 upper = _mm512_movepi8_mask(index);
    __m512i bytes[sizeof(float)];
#pragma GCC unroll 4
    for (size_t i = 0; i < sizeof(float); ++i) {
      const auto* table = reinterpret_cast<const __m512i*>(planes[i]);
      // Each lookup replaces only its own codes, and leaves the others for the next.
      const __m512i lower = _mm512_mask2_permutex2var_epi8(table[0], index, ~upper, table[1]);
      bytes[i] = _mm512_mask2_permutex2var_epi8(table[2], lower, upper, table[3]);
    }
    const __m512i low[] = {_mm512_unpacklo_epi8(bytes[0], bytes[1]),
                           _mm512_unpackhi_epi8(bytes[0], bytes[1])};
    const __m512i high[] = {_mm512_unpacklo_epi8(bytes[2], bytes[3]),
                            _mm512_unpackhi_epi8(bytes[2], bytes[3])};
    auto* out = reinterpret_cast<__m512i*>(floats + run * kAccumulators);
    out[0] = _mm512_unpacklo_epi16(low[0], high[0]);
    out[1] = _mm512_unpackhi_epi16(low[0], high[0]);
    out[2] = _mm512_unpacklo_epi16(low[1], high[1]);
    out[3] = _mm512_unpackhi_epi16(low[1], high[1]);
  }
}
#endif

}  // namespace

ByteLookup::ByteLookup(const float* values, [[maybe_unused]] bool may_use_avx512)
    : values_(values) {
#if defined(__x86_64__)
  in_registers_ = may_use_avx512 && __builtin_cpu_supports("avx512vbmi");
#endif
  for (size_t code = 0; code < kByteValues && in_registers_; ++code) {
    const auto bytes = std::bit_cast<std::array<uint8_t, sizeof(float)>>(values[code]);
#pragma GCC unroll 4
    for (size_t i = 0; i < bytes.size(); ++i) planes_[i][code] = bytes[i];
  }
}

void ByteLookup::Decode(const std::byte* codes, int runs, float* floats) const {
#if defined(__x86_64__)
  if (in_registers_) return DecodeInRegisters(planes_, codes, runs, floats);
#endif
#pragma GCC unroll 8
  for (int i = 0; i < runs * kAccumulators; ++i) floats[i] = values_[static_cast<size_t>(codes[i])];
}

}  // namespace reticle::cpu
