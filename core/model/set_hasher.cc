#include "core/model/set_hasher.h"

#include <openssl/evp.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

#include "util/fork_guard.h"

namespace reticle {

static_assert(std::endian::native == std::endian::little,
              "Pixels are hashed and sent as they lie in memory.");

std::string ToString(const Digest& digest) {
  return absl::BytesToHexString(
      {reinterpret_cast<const char*>(digest.bytes.data()), digest.bytes.size()});
}

absl::Status CheckFinite(std::span<const float> pixels, int64_t first, Shape reticle) {
  // Runs of a fixed length, with no early exit, are what the compiler vectorises.
  constexpr size_t kRun = 64;
  constexpr uint32_t kExponent = 0x7F800000;
  size_t good = 0;
  for (; good + kRun <= pixels.size(); good += kRun) {
    uint32_t any = 0;
    for (size_t i = 0; i < kRun; ++i) {
      any |= (std::bit_cast<uint32_t>(pixels[good + i]) & kExponent) == kExponent ? 1 : 0;
    }
    if (any != 0) break;
  }
  while (good < pixels.size() && std::isfinite(pixels[good])) ++good;
  if (good == pixels.size()) return absl::OkStatus();
  const int64_t index = first + static_cast<int64_t>(good);
  const int64_t within = index % reticle.pixels();
  return absl::InvalidArgumentError(absl::StrCat(
      "reticle ", index / reticle.pixels(), ", row ", within / reticle.width, ", column ",
      within % reticle.width, " is ", pixels[good], " as a float32; reticles must be finite"));
}

SetHasher::SetHasher(SetShape shape, std::span<const float> values, bool is_sparse)
    : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const int32_t header[] = {is_sparse ? -shape.count : shape.count, shape.reticle.height,
                            shape.reticle.width};
  const ForkGuard guard;  // Only this call takes locks.
  EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr);
  Add(std::as_bytes(std::span(header)));
  Add(std::as_bytes(values));
}

void SetHasher::Add(Bytes pixels) {
  EVP_DigestUpdate(context_.get(), pixels.data(), pixels.size());
}

Digest SetHasher::Finish() {
  Digest digest;
  EVP_DigestFinal_ex(context_.get(), digest.bytes.data(), nullptr);
  return digest;
}

}  // namespace reticle
