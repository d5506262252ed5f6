// Clears NaNs on the host.
#include "core/numerics/missing.h"

#include <cstring>

namespace reticle {
namespace {

// Clears as many blocks of kCount pixels as there are, and returns the rest. A compiler vectorises
// a loop of fixed length.
template <typename Bits, int kCount>
std::span<std::byte> ClearBlocks(std::span<std::byte> pixels) {
  constexpr size_t kBlockBytes = kCount * sizeof(Bits);
  for (; pixels.size() >= kBlockBytes; pixels = pixels.subspan(kBlockBytes)) {
    Bits block[kCount];
    std::memcpy(block, pixels.data(), kBlockBytes);
    for (Bits& bits : block) bits = WithoutNan(bits);
    std::memcpy(pixels.data(), block, kBlockBytes);
  }
  return pixels;
}

template <typename Bits>
void ClearAll(std::span<std::byte> pixels) {
  ClearBlocks<Bits, 1>(ClearBlocks<Bits, 4>(pixels));
}

}  // namespace

void ClearNans(std::span<std::byte> pixels, PixelType type) {
  type == PixelType::kFloat64 ? ClearAll<uint64_t>(pixels) : ClearAll<uint32_t>(pixels);
}

}  // namespace reticle
