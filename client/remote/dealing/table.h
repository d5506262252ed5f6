// What the threads of a dealt stack share.
#ifndef RETICLE_CLIENT_REMOTE_DEALING_TABLE_H_
#define RETICLE_CLIENT_REMOTE_DEALING_TABLE_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/remote/dealing/deal.h"
#include "client/remote/open_link.h"
#include "client/remote/placement/costs.h"
#include "util/mutex.h"

namespace reticle::client {

// What every member needs for one stack. It does not change while the stack is dealt.
struct DealtStack {
  OpenRequest opening;
  SceneLayout scene;
  SessionSet set;
  SampleList samples;
  FrameCost cost;
  LocalCores own_cores;
  int64_t part_frames = 0;  // The most in a part, as in Transport::PartLimits.
  // How long the session's earlier stacks under this set have taken, since the last upload that was
  // awaited.
  Seconds earlier_time{};
  bool is_end_known = true;
};

// A member that has opened the session, as the others see it.
struct Presence {
  uint64_t instance = 0;
  double guessed_rate = 0;  // In frames a second.
};

struct Table {
  struct Part {
    Frame frame;
    std::optional<Answer> answer = {};
    std::string answered_by = {};
  };

  Table(const Network& network, SessionStatus& status, DealtStack stack)
      : network(network), status(status), stack(std::move(stack)) {}

  Part& part(int64_t number) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return parts[number - first_number];
  }

  const Network& network;
  SessionStatus& status;  // The session's, which a link uses only once it has been given back.
  const DealtStack stack;

  Mutex mutex;
  std::condition_variable for_caller;
  std::condition_variable for_members;
  Deal deal ABSL_GUARDED_BY(mutex);
  // Those that the caller has yet to receive. A member may read a part's frame without the lock,
  // for as long as Member::part_in_use names it.
  std::deque<Part> parts ABSL_GUARDED_BY(mutex);
  int64_t first_number ABSL_GUARDED_BY(mutex) = 0;
  bool is_ending ABSL_GUARDED_BY(mutex) = false;  // No more parts are to be taken.
  // The instances to which some member has timed a short round trip. Any long one was a busy host.
  std::set<uint64_t> near_nodes ABSL_GUARDED_BY(mutex);
  std::vector<const Presence*> present ABSL_GUARDED_BY(mutex);
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_DEALING_TABLE_H_
