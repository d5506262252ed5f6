#ifndef RETICLE_ENGINE_UPLOAD_H_
#define RETICLE_ENGINE_UPLOAD_H_

#include <cstdint>
#include <limits>
#include <memory>

#include "core/backend.h"
#include "core/set_hasher.h"
#include "engine/reticle_store.h"

namespace reticle::engine {

// One set on its way to the device. No session can see it until it is whole and checked.
class Upload {
 public:
  Upload(Backend& backend, std::unique_ptr<ReticleStore::Claim> claim, Allocation destination);

  int64_t missing_bytes() const { return key_.shape.bytes() - received_; }

  // Takes the next whole pixels, at most missing_bytes(). After a bad pixel the rest are only
  // counted, and Finish reports it. An error from this call means that the device has failed.
  absl::Status Add(const ByteRope& pixels);

  // Call once, when nothing is missing.
  absl::StatusOr<ReticleStore::Lease> Finish();

 private:
  Backend& backend_;
  const SetKey key_;
  std::unique_ptr<ReticleStore::Claim> claim_;
  Allocation destination_;  // Freed before the claim ends, so that whoever takes over has room.
  SetHasher hasher_;
  int64_t received_ = 0;
  float least_ = std::numeric_limits<float>::max();
  float greatest_ = std::numeric_limits<float>::lowest();
  absl::Status bad_pixel_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_UPLOAD_H_
