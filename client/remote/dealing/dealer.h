#ifndef RETICLE_CLIENT_REMOTE_DEALING_DEALER_H_
#define RETICLE_CLIENT_REMOTE_DEALING_DEALER_H_

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "client/remote/dealing/member.h"
#include "client/remote/dealing/recruiter.h"
#include "client/remote/failover.h"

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

  // These three are like Transport's.
  Transport::PartLimits PlanParts(int64_t frames_left);
  void Send(const Frame& frame);
  // Gives SendAgainError if no member is left, or nodes keep dying under a part. The stack must
  // then go on through Failover.
  Answer Receive();

  // Whether a member has been sent the set for the sake of later stacks.
  bool has_invested() const { return has_invested_; }

 private:
  int64_t PartFrames(int64_t frames_left);
  // Does what the members need of the caller's thread, and takes on more of them.
  void Tend();
  void RunErrands();
  void RemoveGone();
  void Recruit();
  void AddMember(Member::Role role, const Endpoint& endpoint);
  // Keeps what a member has left behind.
  void Keep(Member::Remains& remains);

  bool NeedsTending() ABSL_EXCLUSIVE_LOCKS_REQUIRED(table_.mutex);
  // Whether the oldest part has its answer, and nobody is using its pixels.
  bool CanHandOver() ABSL_EXCLUSIVE_LOCKS_REQUIRED(table_.mutex);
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
  bool has_started_ = false;
  bool has_invested_ = false;
  bool is_all_sent_ = false;
  int64_t expected_members_ = 0;
  int64_t frames_for_round_trip_ = 0;
  int64_t least_part_frames_ = 1;
  Seconds guessed_frame_time_;  // On the session's own link.
  std::optional<OpenLink>
      kept_;  // The link that the session will go on with, once a member has left one.
  const Clock::time_point created_ = Clock::now();
  Clock::time_point next_recruiting_;
  Clock::time_point next_wait_call_ = Clock::now() + kTimeBetweenWaitCalls;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_DEALING_DEALER_H_
