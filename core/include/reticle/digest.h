#ifndef RETICLE_DIGEST_H_
#define RETICLE_DIGEST_H_

#include <array>
#include <compare>
#include <cstdint>
#include <string>

namespace reticle {

// Names a set of reticles: the SHA-256 of its count, height and width as little-endian uint32,
// followed by its pixels as little-endian float32; or for a compact set, by its table and its
// codes.
struct Digest {
  std::array<uint8_t, 32> bytes{};

  friend auto operator<=>(const Digest&, const Digest&) = default;
};

std::string ToString(const Digest& digest);  // In hexadecimal.

}  // namespace reticle

#endif  // RETICLE_DIGEST_H_
