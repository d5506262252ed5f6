#ifndef RETICLE_ENGINE_SETS_SESSION_SETS_H_
#define RETICLE_ENGINE_SETS_SESSION_SETS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/model/messages.h"
#include "engine/resources.h"
#include "engine/sets/attacher.h"

namespace reticle::engine {

// What has come of a request that is not a frame.
struct Outcome {
  std::optional<Reply> reply;  // A chunk that is not the last gets none.
  bool again = false;          // Once `wake` has been called, call SessionSets::Continue.
};

// The sets that one session has attached, and the one that it is attaching. For one thread at a
// time; calls may block. An error ends the session, but the refusal of a set is in the reply.
class SessionSets {
 public:
  SessionSets(Resources& resources, std::string tenant, std::function<void()> wake);

  // `other_bytes` is the device memory that the session holds besides its sets.
  absl::StatusOr<Outcome> Attach(const AttachRequest& request, int64_t other_bytes);
  absl::StatusOr<Outcome> AddPixels(const ByteRope& pixels);
  Outcome Continue();
  void AbandonAttach() { attacher_.reset(); }
  void Release(uint32_t set_id);

  // Whether the set that is being attached waits for AddPixels, or for Continue.
  bool needs_pixels() { return attacher_ && attacher_->upload() != nullptr; }
  bool needs_to_continue() { return attacher_ && attacher_->upload() == nullptr; }
  // Whether Continue will make reticles from a template.
  bool building() const { return attacher_ && attacher_->building(); }

  // Returns null if no such set is attached.
  const AttachedSet* Find(uint32_t set_id) const;
  int32_t count() const { return static_cast<int32_t>(sets_.size()); }
  int64_t DeviceBytes() const;

 private:
  Resources& resources_;
  const std::string tenant_;
  const std::function<void()> wake_;
  std::map<uint32_t, AttachedSet> sets_;
  std::optional<Attacher> attacher_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_SESSION_SETS_H_
