#ifndef RETICLE_CLIENT_REMOTE_LOST_NODES_H_
#define RETICLE_CLIENT_REMOTE_LOST_NODES_H_

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/remote/network.h"

namespace reticle::client {

// A frame under which this many nodes have died is taken to be poison, and is not sent again.
inline constexpr int kMaxDeaths = 3;

// The node processes that were lost while they held a session's unanswered frames. A broken
// connection looks just like a death, so a process is taken off the list if it is met again. A
// process is known by its NodeInfo::instance, and a frame by its id.
class LostNodes {
 public:
  // The node was lost while it held the frames with these ids. No frame before `oldest_id` is still
  // unanswered.
  void Add(const Endpoint& endpoint, uint64_t instance, std::span<const uint64_t> held,
           uint64_t oldest_id, const absl::Status& cause);

  void FoundAlive(uint64_t instance);

  // Looks at its address for each node that was lost under this frame, until one is found alive.
  // `visit` opens a session there and closes it. `in_use` is where the caller has a session open,
  // or "".
  void SearchFor(uint64_t id, const std::string& in_use,
                 absl::FunctionRef<absl::StatusOr<Opened>(const Endpoint&)> visit);

  // How many were lost under a frame that is still unanswered.
  int64_t CountUnder(uint64_t id) const;
  bool IsPoison(uint64_t id) const { return CountUnder(id) >= kMaxDeaths; }
  // Where and how the last was lost, for an error's message.
  const std::string& last_cause() const { return last_cause_; }

 private:
  struct Lost {
    uint64_t instance = 0;
    Endpoint endpoint;
    std::set<uint64_t> held;  // Never empty.
  };

  std::vector<Lost> lost_;
  std::string last_cause_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_LOST_NODES_H_
