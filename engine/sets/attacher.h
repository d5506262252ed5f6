#ifndef RETICLE_ENGINE_SETS_ATTACHER_H_
#define RETICLE_ENGINE_SETS_ATTACHER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/model/messages.h"
#include "engine/resources.h"
#include "engine/sets/upload.h"

namespace reticle::engine {

// One of a session's sets. Its leases keep it on the device.
struct AttachedSet {
  DeviceSet set;  // With no pixels, if a recipe stores none.
  std::optional<Resampling> resampling;
  ReticleStore::Lease uploaded;      // The reticles, or the template.
  ReticleStore::Lease made;          // The reticles that were made from the template, if any.
  std::unique_ptr<HeldIndex> index;  // If the set has one.
};

// One checked Attach under way: it finds the pixels or has them uploaded, and then, for a recipe,
// finds the reticles or makes them. For one thread at a time; calls may block.
class Attacher {
 public:
  enum class Step {
    kSendPixels,  // Give them all to upload(), and continue.
    kAgain,       // Continue once `wake` has been called.
    kDone,
  };

  // `session_bytes` is the device memory that the session's scene and other sets hold.
  Attacher(Resources& resources, const std::string& tenant, AttachRequest request,
           int64_t session_bytes, std::function<void()> wake);

  // Does a bounded amount of work. An error ends the attempt.
  absl::StatusOr<Step> Continue();

  uint32_t set_id() const { return request_.set_id; }
  // Null unless it is waiting for pixels.
  Upload* upload() { return upload_ && upload_->missing_bytes() > 0 ? &*upload_ : nullptr; }
  // Whether the next step makes reticles.
  bool building() const { return claim_ != nullptr; }
  bool was_cached() const { return was_cached_; }
  AttachedSet Take() && { return std::move(result_); }

 private:
  absl::StatusOr<Step> GetPixels();
  // Takes the caller's pixels as they lie on the GPU. Only their table needs memory.
  absl::StatusOr<Step> BorrowFromGpu();
  absl::StatusOr<Step> GetReticles(SetShape shape);
  // Fills `lease` if the store has the set, and claim_ and memory_ if it is ours to provide.
  absl::Status Find(const SetKey& key, int64_t bytes, ReticleStore::Lease& lease);

  // OUT_OF_RANGE if there could be no room even with the node to this session alone.
  absl::StatusOr<Allocation> Allocate(int64_t bytes);

  Resources& resources_;
  const std::string tenant_;
  const AttachRequest request_;
  const int64_t session_bytes_;
  const std::function<void()> wake_;

  AttachedSet result_;
  bool was_cached_ = true;
  std::optional<Upload> upload_;
  std::unique_ptr<ReticleStore::Claim> claim_;
  Allocation memory_;
  int64_t rows_made_ = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_ATTACHER_H_
