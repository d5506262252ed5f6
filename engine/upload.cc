#include "engine/upload.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/float_environment.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

constexpr int64_t kPieceBytes = 1 << 20;
// An upload keeps its claim on the set while it goes this fast. Clients' timeouts assume a slower
// pace, so a session that waits behind a slow upload takes it over before its own client gives up.
constexpr Duration kTimePerMebibyte = std::chrono::milliseconds(20);

}  // namespace

Upload::Upload(Backend& backend, std::unique_ptr<ReticleStore::Claim> claim, Allocation destination)
    : backend_(backend),
      key_(claim->key()),
      claim_(std::move(claim)),
      destination_(std::move(destination)),
      hasher_(key_.shape) {}

absl::Status Upload::Add(const ByteRope& pixels) {
  received_ += pixels.size();
  const auto buffer =
      std::make_unique_for_overwrite<float[]>(std::min(kPieceBytes, pixels.size()) / sizeof(float));
  for (RopeReader reader(pixels); reader.remaining() > 0 && bad_pixel_.ok();) {
    const int64_t at = received_ - reader.remaining();
    const std::span piece(buffer.get(), std::min(kPieceBytes, reader.remaining()) / sizeof(float));
    reader.CopyTo(reinterpret_cast<std::byte*>(piece.data()), piece.size_bytes());
    bad_pixel_ = hasher_.Add(piece);
    if (key_.shape.count == 1) {  // It may serve as a template.
      const StandardFloatEnvironment environment;
      const auto [least, greatest] = std::ranges::minmax(piece);
      least_ = std::min(least_, least);
      greatest_ = std::max(greatest_, greatest);
    }
    RETICLE_RETURN_IF_ERROR(backend_.Write(destination_.memory.get() + at, std::as_bytes(piece)));
  }
  if (!bad_pixel_.ok()) {
    destination_ = {};
    claim_.reset();
  } else {
    claim_->Renew(kTimePerMebibyte * pixels.size() / (1 << 20));
  }
  return absl::OkStatus();
}

absl::StatusOr<ReticleStore::Lease> Upload::Finish() {
  RETICLE_RETURN_IF_ERROR(bad_pixel_);
  const Digest digest = hasher_.Finish();
  if (digest != key_.digest) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the pixels sent have the digest ", ToString(digest), ", not ", ToString(key_.digest)));
  }
  return claim_->Publish(std::move(destination_), least_, greatest_);
}

}  // namespace reticle::engine
