#ifndef RETICLE_CLIENT_REMOTE_PLACEMENT_LOAD_SURVEY_H_
#define RETICLE_CLIENT_REMOTE_PLACEMENT_LOAD_SURVEY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "client/remote/network.h"
#include "client/remote/placement/recent_failures.h"

namespace reticle::client {

// What a busy session gets of a node, in cores: on one that counts it already, and on one that it
// would join.
double PresentShare(const NodeLoad& load);
double NewcomersShare(const NodeLoad& load);
// Whether the gain is worth a move. It must be well above none, or sessions would move to and fro.
bool IsWorthMoving(double present_share, double new_share);
// Whether a node, which counts the caller's session, has enough others to keep it busy.
bool IsCrowded(const NodeLoad& load);

// A member that a session might go to.
struct Candidate {
  Endpoint endpoint;
  // The rest is known only if it was asked, and has replied.
  std::optional<NodeLoad> load = {};
  uint64_t instance = 0;
  absl::Status failure = {};

  bool has_room() const { return load && load->free_places > 0; }
};

// Asks a few nodes for their load, all at once, and never waits. A node that takes much longer to
// reply than another has done is counted as silent.
class LoadSurvey {
 public:
  // Asks the first `most_asked` of the endpoints that are nodes, and have not just failed, and
  // gives them up to `longest`. The failures must outlive it, and it adds to them.
  LoadSurvey(const Network& network, RecentFailures& failures, std::vector<Endpoint> endpoints,
             int most_asked, Clock::time_point now, Clock::duration longest);

  // Takes the replies that have come. Returns true once no more are awaited.
  bool Poll(Clock::time_point now);

  // All the endpoints, best first: the nodes that have room, by a newcomer's share; the local
  // member; the other nodes; and those that have failed, with the latest last. `crowding`, which
  // may differ at each call, multiplies a node's busy sessions.
  std::vector<Candidate> Ranked(Clock::time_point now, absl::FunctionRef<double()> crowding) &&;

 private:
  RecentFailures& failures_;
  const Clock::time_point started_;
  Clock::time_point deadline_;
  std::vector<Candidate> candidates_;
  std::vector<Inquiry> inquiries_;  // For each candidate. It is null unless a reply is awaited.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_PLACEMENT_LOAD_SURVEY_H_
