#ifndef RETICLE_CLIENT_REMOTE_BLAME_H_
#define RETICLE_CLIENT_REMOTE_BLAME_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/remote/network.h"

namespace reticle::client {

// If this many nodes die while they hold a frame, the frame may be the cause, so it is not sent
// again.
inline constexpr int kMaxDeaths = 3;

// The node processes that seem to have died under a session's unanswered frames. A broken
// connection looks just like a death, so a process is only a suspect, and is cleared if it is met
// again. Frames are named by their ids, which never decrease.
class Blame {
 public:
  // The node was lost while it held the frames from the oldest unanswered one to `last_id`.
  void Accuse(const Endpoint& endpoint, uint64_t instance, uint64_t oldest_id, uint64_t last_id);

  // The process with this instance has been found alive.
  void Clear(uint64_t instance);

  // Looks for each of this frame's suspects at its address, until one is found alive. `visit` opens
  // a session there and closes it. `in_use` is where the caller has a session open, or "".
  void Confirm(uint64_t id, const std::string& in_use,
               absl::FunctionRef<absl::StatusOr<Opened>(const Endpoint&)> visit);

  // Of a frame that is still unanswered.
  int64_t Deaths(uint64_t id) const;
  bool Condemns(uint64_t id) const { return Deaths(id) >= kMaxDeaths; }

 private:
  struct Suspect {
    uint64_t instance = 0;  // Of its process.
    Endpoint endpoint;
    uint64_t last_id = 0;
  };

  std::vector<Suspect> suspects_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_BLAME_H_
