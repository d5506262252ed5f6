#ifndef RETICLE_CLIENT_REMOTE_FAILOVER_H_
#define RETICLE_CLIENT_REMOTE_FAILOVER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/remote/journal.h"
#include "client/remote/lost_nodes.h"
#include "client/remote/network.h"
#include "client/remote/router.h"
#include "client/session/transport.h"

namespace reticle::client {

// A transport that outlives its nodes. It keeps all that a new node needs (the sets, the scene, and
// the frames with no answer yet), and when a link fails it makes another and replays them. Of a
// SceneView it sends only what has changed.
//
// An exception drops the link, which may be half way through anything. The next call makes another.
class Failover final : public Transport {
 public:
  // The router must be that of `network`. It keeps `status` up to date, and must not outlive it.
  Failover(std::shared_ptr<const Network> network, Router router, SessionStatus& status);

  absl::Status Open(const OpenRequest& request) override;
  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& pixels) override;
  absl::Status Release(uint32_t set_id) override;
  absl::Status Send(const Frame& frame, Wait wait, std::span<double> radiances) override;
  PartLimits PartLimitsFor(const SampleList& samples) const override;
  bool TakesColumns() const override { return false; }
  bool CanReceive() override;
  // A frame that no node would serve has the reason in its answer.
  Answer Receive() override;
  void Withdraw(uint64_t first_id) override;

 private:
  struct Set {
    AttachRequest request;
    ReticleSet pixels;
  };

  // Checks the samples and layers, and lists the parts of the scene that the frame reads.
  absl::StatusOr<std::vector<Rect>> WindowsRead(const Frame& frame) const;
  // Whether the node takes another frame before it has answered more.
  bool HasRoom() const;
  // Whether the frame is a part of a stack, and larger than the present node takes.
  bool IsTooLargeAPart(const Frame& frame) const;
  // Gives the link, if there is one, the frames that may go now.
  void Transmit();
  // Has the link forget the frames from this id on. False if it cannot, and so must be dropped.
  bool WithdrawFromLink(uint64_t first_id);

  // Each of these puts an answer, or an error, in answers_ for the frames that it waits for.
  void AwaitOldest();
  void AwaitAll();
  void AnswerOldest(Answer answer);
  // Answers the oldest frame with DATA_LOSS, if enough nodes died under it and none of them can be
  // found alive. Returns whether it did.
  bool FailOldestIfPoison();

  // Runs `step` on a link, on one node after another, until it works or must not be repeated.
  absl::Status RunOnSomeNode(absl::FunctionRef<absl::Status()> step);
  // Makes link_ to endpoint_, and brings its node up to date.
  absl::Status Reopen();
  bool CredentialsWereRenewed() const;
  void DropFailedLink(const absl::Status& cause);
  // Drops the link, without counting its node as lost.
  void Disconnect();

  const std::shared_ptr<const Network> network_;
  Router router_;
  SessionStatus& status_;

  OpenRequest opening_;  // From the first node on, it names that node's numerics version.
  std::map<uint32_t, Set> sets_;
  std::optional<Journal> journal_;  // Made once a node has accepted the scene's shape.
  std::deque<Answer> answers_;  // Not yet received by the caller. All are older than journal_'s.
  LostNodes lost_nodes_;
  std::string last_death_;  // Where and how, for an error's message.
  std::string home_;        // The address of the last node that had room for the whole session.

  // The present link, or the last.
  std::unique_ptr<Link> link_;
  Endpoint endpoint_;
  std::string credentials_;
  int64_t part_bytes_ = 0;
  int64_t sent_ = 0;  // How many of the journal's frames it has taken, from the oldest on.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_FAILOVER_H_
