#ifndef RETICLE_CLIENT_REMOTE_DEALING_DEALER_H_
#define RETICLE_CLIENT_REMOTE_DEALING_DEALER_H_

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "client/remote/dealing/member.h"
#include "client/remote/dealing/recruiter.h"
#include "client/remote/failover.h"
#include "util/fork_guard.h"

namespace reticle::client {

// Deals one stack over a pool. It borrows the session's link, takes on more members while the work
// left pays for them, and gives the answers back in order. Each member has a thread, but the
// caller's functions run only on the thread that calls this.
class Dealer {
 public:
  // All but the stack must outlive it, and the session must have a link and no frame due. The links
  // that it has finished with are put in `closing`, since destroying one waits for its node.
  Dealer(const Network& network, Router& router, Failover& session, SessionStatus& status,
         DealtStack stack, std::vector<std::unique_ptr<Link>>& closing);
  // Stops the members, and gives the session its link back, or another if that has failed. It calls
  // none of the caller's functions.
  ~Dealer();

  // This is the first call. It takes on the first members.
  void Start(int64_t frames_left);

  // These three are like Transport's.
  Transport::PartLimits PlanParts(int64_t frames_left);
  void Send(const Frame& frame);
  // Gives SendAgainError if no member is left, or nodes keep dying under a part. The stack must
  // then go on through Failover.
  Answer Receive();

  bool has_parts();
  // Whether the local member is the only one, and no node is about to join.
  bool is_local_alone() const;
  // Whether the last rows have been held back for an upload: see Member::State::awaited_until.
  bool has_awaited_an_upload() const { return has_awaited_an_upload_; }
  // Whether this is a forked child's copy, which has no threads. It must then not be destroyed, or
  // used again.
  bool is_inherited() const { return generation_ != ForkGuard::generation(); }

 private:
  int64_t PartFrames(int64_t frames_left) const;
  // Waits a moment for a node to be seated, unless none is trying.
  void AwaitANode(Seconds longest);
  // Does what the members need of the caller's thread, and takes on more of them.
  void Tend();
  void RunErrands();
  void RemoveGone();
  void Recruit();
  void AddMember(Member::Role role, const Endpoint& endpoint);
  void StopAll();
  // Waits for a member that is gone or stopped, and takes its counts and its link.
  Member::Remains Collect(Member& member);

  bool NeedsTending() ABSL_EXCLUSIVE_LOCKS_REQUIRED(table_.mutex);
  // Whether the oldest part has its answer, and may go to the caller. If a member is still using
  // the part's pixels, this tells it to let go.
  bool PrepareHandOver() ABSL_EXCLUSIVE_LOCKS_REQUIRED(table_.mutex);
  bool CanGoOn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(table_.mutex);
  // Has each node that holds a part count as lost under it, until it is found alive.
  void StopAndSuspectAll();
  void CallOnWait();

  const Network& network_;
  Router& router_;
  Failover& session_;
  SessionStatus& status_;
  std::vector<std::unique_ptr<Link>>& closing_;

  Table table_;
  Recruiter recruiter_;
  std::list<Member> members_;
  const int generation_ = ForkGuard::generation();
  bool has_awaited_an_upload_ = false;
  bool has_answered_ = false;
  bool is_all_sent_ = false;
  int64_t expected_members_ = 0;
  const Seconds guessed_frame_time_;  // On the session's own link.
  const bool is_home_crowded_;
  int64_t least_part_frames_;
  std::optional<OpenLink>
      kept_;  // The link that the session will go on with, once a member has left one.
  std::tuple<bool, bool, int64_t> kept_merit_;
  const Clock::time_point created_ = Clock::now();
  Clock::time_point next_recruiting_;
  Clock::time_point next_wait_call_ = Clock::now() + kTimeBetweenWaitCalls;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_DEALING_DEALER_H_
