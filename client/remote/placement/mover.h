#ifndef RETICLE_CLIENT_REMOTE_PLACEMENT_MOVER_H_
#define RETICLE_CLIENT_REMOTE_PLACEMENT_MOVER_H_

#include <cstdint>
#include <future>
#include <optional>
#include <vector>

#include "client/remote/failover.h"
#include "client/remote/placement/costs.h"
#include "client/remote/placement/local_trials.h"

namespace reticle::client {

// Moves a session when nothing has failed: to a node that is less busy, at its maximum age, and
// between this process and the nodes. It usually looks at other nodes while the session's frames go
// on, and then one that is frozen costs them nothing.
class Mover {
 public:
  // All three must outlive it.
  Mover(const Network& network, Router& router, Failover& session)
      : network_(network), router_(router), session_(session) {}

  // Sessions that open together see the same loads, and so may all have chosen one node. This one
  // goes on to any other that it asked, if that is now much better.
  void AfterOpening();
  void AfterAttaching() { has_new_sets_ = true; }
  // Each of these two may move the session. The frame is not a part of a stack.
  void BeforeFrame(const Frame& frame);
  void BeforeStack();
  // The caller has spent this long in the calls for a frame that the present member has answered.
  void AfterFrame(Seconds taken) { trials_.Record(session_.is_local(), taken); }

  const LocalCores& local_cores() const { return local_cores_; }

 private:
  // A survey that goes on between frames.
  struct Look {
    std::optional<NodeLoad> own;  // The present node's load, unless the session is local.
    Clock::time_point started;
    std::future<EndpointList> endpoints;
    std::optional<LoadSurvey> survey;
  };

  // Acts on the node's advice, or on a look that is under way. Returns whether there was either.
  bool FollowAdvice();
  void StartLook(std::optional<NodeLoad> own);
  // Returns the candidates once the survey is over.
  std::optional<std::vector<Candidate>> PollLook();
  void ContinueLook();

  // Each of these three returns whether the session has moved.
  bool MoveIfLessBusy(const Candidate& candidate, NodeLoad own, bool is_own_stale);
  bool MoveToANode(const std::vector<Candidate>& ranked);
  bool MoveTo(const Endpoint& endpoint, absl::FunctionRef<bool(const Opened&)> is_better);

  void ChooseAgain(const NodeLoad& own);
  // Whether sets that are not yet loaded in this process had better go straight to a node.
  bool StartsOnANode(const Frame& frame);
  void TryOtherSide(const Frame& frame);
  Seconds GuessLocalTime(const Frame& frame) const;
  // What the sets take on a member, at most.
  int64_t SetBytes() const;

  const Network& network_;
  Router& router_;
  Failover& session_;

  bool has_guessed_ = false;  // A frame has looked heavy, and since then only timing has counted.
  LocalCores local_cores_;
  bool has_new_sets_ = false;
  bool needs_canvas_ = false;
  Clock::time_point settled_;  // When the session opened, or last chose to move.
  Clock::time_point last_look_;
  std::optional<Look> look_;
  LocalTrials trials_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_PLACEMENT_MOVER_H_
