#ifndef RETICLE_CLIENT_REMOTE_POOL_TRANSPORT_H_
#define RETICLE_CLIENT_REMOTE_POOL_TRANSPORT_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "client/remote/dealing/dealer.h"
#include "client/remote/failover.h"
#include "client/remote/placement/mover.h"
#include "client/session/transport.h"

namespace reticle::client {

// A session's transport to a pool. Failover carries its frames, Mover chooses when it moves though
// nothing has failed, and a Dealer takes over for each stack that is worth spreading.
class PoolTransport final : public Transport {
 public:
  // The router must be that of `network`. It keeps `status` up to date, and must not outlive it.
  PoolTransport(std::shared_ptr<const Network> network, Router router, SessionStatus& status);
  ~PoolTransport() override { ForgetParentsDealer(); }

  absl::Status Open(const OpenRequest& request) override;
  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& pixels) override;
  absl::Status Release(uint32_t set_id) override;
  absl::Status Send(const Frame& frame, Wait wait, Destination radiances) override;
  PartLimits PlanParts(const StackOutlook& stack) override;
  AdjointLimits PlanAdjoint(const SampleList& samples) override {
    return session_.AdjointLimitsFor(samples);
  }
  bool TakesColumns() const override { return false; }
  bool CanReceive() override { return session_.CanReceive(); }
  Answer Receive() override;
  void Withdraw(uint64_t first_id) override;

 private:
  // The stack that is being sent.
  struct StackInProgress {
    uint32_t set_id = 0;
    FrameCost cost;
    Clock::time_point started;
  };

  struct FrameTime {
    Seconds so_far{};    // In the calls for the frame.
    int64_t moves = -1;  // The session's as it was sent, or -1 if its time has been counted.
  };

  // A forked child has none of the dealer's threads. It leaves the dealer as it is, for good.
  void ForgetParentsDealer();
  void StopDealing();
  bool IsWorthDealing(const StackOutlook& stack, int64_t frames_left) const;
  void StartDealing(const StackOutlook& stack, int64_t frames_left);

  const std::shared_ptr<const Network> network_;
  Router router_;
  SessionStatus& status_;
  Failover session_;
  Mover mover_;
  // With a local member, there is an entry for each frame that is due an answer.
  std::deque<FrameTime> times_;

  std::optional<StackInProgress> stack_;
  // A dealer has given up, and Failover has answered no part since.
  bool awaits_progress_ = false;
  Clock::time_point next_deal_;  // It is put off while no node will help the local member.
  std::map<uint32_t, Seconds> stack_times_;  // For each set: see DealtStack::earlier_time.
  std::vector<std::unique_ptr<Link>> closing_;
  std::unique_ptr<Dealer> dealer_;
  bool has_lost_parts_ = false;  // They were with a dealer that has been forgotten.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_POOL_TRANSPORT_H_
