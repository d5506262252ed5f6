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
#include "client/remote/open_link.h"
#include "client/remote/placement/router.h"
#include "client/session/transport.h"

namespace reticle::client {

// A session that outlives its nodes. It keeps all that a new node needs (the sets, the scene, and
// the frames with no answer yet), and when a link fails it makes another and replays them. Of a
// SceneView it sends only what has changed. It closes a link that works only once another member
// has taken the session.
//
// An exception drops the link, which may be half way through anything. The next call makes another.
class Failover {
 public:
  // The network and the router must outlive it. It keeps `status` up to date, and must not outlive
  // that.
  Failover(const Network& network, Router& router, SessionStatus& status);

  // These calls are those of Transport. With a local member, a session opens there, and its sets
  // are loaded only when a frame needs them.
  absl::Status Open(const OpenRequest& request);
  absl::StatusOr<Attachment> Attach(SessionSet set);
  void Release(uint32_t set_id);
  absl::Status Send(const Frame& frame, Transport::Wait wait);
  Transport::PartLimits PartLimitsFor(const Transport::StackOutlook& stack) const;
  Transport::AdjointLimits AdjointLimitsFor(const SampleList& samples) const;
  bool CanReceive();
  // A frame that no node would serve has the reason in its answer.
  Answer Receive();
  void Withdraw(uint64_t first_id);

  // Checks the samples and layers, and lists the parts of the scene that the frame reads. A stack
  // or an adjoint reads none.
  absl::StatusOr<std::vector<Rect>> WindowsRead(const Frame& frame) const;

  // Opens the session at the endpoint, and moves it there if that member `suits` it and takes its
  // sets. Otherwise the session stays as it was. Returns whether it moved.
  bool TryMove(const Endpoint& endpoint, absl::FunctionRef<bool(const Opened&)> suits,
               bool parks_old_link);
  // A parked link keeps the session's place on a node while it tries the local member. Returns
  // false if there is none.
  bool ReturnToParked();
  void DropParked() { parked_.reset(); }
  // The latest advice from the present node, if it has not been taken.
  std::optional<Advice> TakeAdvice();

  // Gives away the link, for a stack that is dealt. There must be one, and no frame may be due.
  OpenLink Lend();
  // Takes that link back, or another in its place. It throws nothing.
  void TakeBack(OpenLink link);

  // The link that holds the session's place. It is null if the last has failed, or is lent.
  const OpenLink* place() const { return here_ ? &*here_ : spare_ ? &*spare_ : nullptr; }
  bool has_local() const { return has_local_; }
  bool is_local() const { return place() != nullptr && place()->endpoint.is_local(); }
  bool has_frames_due() const { return !answers_.empty() || !journal_->empty(); }
  const OpenRequest& opening() const { return opening_; }
  const std::map<uint32_t, SessionSet>& sets() const { return sets_; }
  SessionSet& set(uint32_t id) { return sets_.at(id); }
  SceneLayout layout() const { return {opening_.scene, opening_.type}; }
  LostNodes& lost_nodes() { return lost_nodes_; }

 private:
  // Has the local member compute the frame from the caller's pixels, with no record of it. Returns
  // nullopt if the frame needs the journal, so that another member can be given it.
  std::optional<absl::Status> SendInPlace(const Frame& frame);
  // Has the journal keep scenes of this type from now on.
  void ChangeSceneType(PixelType type);
  // Gives the local member those of the frame's sets that it lacks.
  absl::Status AttachSetsOf(const Frame& frame);
  // Whether the node takes another frame before it has answered more.
  bool HasRoom() const;
  // Whether the frame is a part of a stack or an adjoint, and larger than the present node takes.
  bool IsTooLargeAPart(const Frame& frame) const;
  // Gives the link, if there is one, the frames that may go now.
  void Transmit();
  // Has the link forget the frames from this id on. False if it cannot, and so must be dropped.
  bool WithdrawFromLink(uint64_t first_id);

  // Each of these puts an answer, or an error, in answers_ for the frames that it waits for.
  void AwaitOldest();
  void AwaitAll();
  void AwaitRoom();  // Until HasRoom. Afterwards, any link that holds the session's place is here_.
  void AnswerOldest(Answer answer);
  // Answers the oldest frame with DATA_LOSS, if enough nodes died under it and none of them can be
  // found alive. Returns whether it did.
  bool FailOldestIfPoison();
  // Whether to look for a member with more memory than the one that has just refused a frame.
  bool SeeksLargerNode();

  // Runs `step` on a link, on one member after another, until it works or must not be repeated.
  absl::Status RunOnSomeNode(absl::FunctionRef<absl::Status()> step);
  // Opens the session at the endpoint, or goes back to spare_ if that is on the same node.
  absl::Status Reopen(const Endpoint& endpoint);
  // Makes the link here_, and brings its member up to date.
  absl::Status Resume(OpenLink link);
  // Makes the status describe the link, and counts a move if it described another.
  void Arrive(OpenLink& link);
  // Resumes spare_, if the session has no other link. If that fails, the session has none.
  void ResumeSpare();
  // Stops using the link, but keeps it as spare_ unless there is one already.
  void SetAside();
  // Waits for the answers that are due, and then resumes `link`. Returns the link that it replaces.
  std::optional<OpenLink> SwitchTo(OpenLink link);
  void DropAndReport(const absl::Status& cause);
  bool CredentialsWereRenewed() const;
  void DropFailedLink(const absl::Status& cause);
  // Drops the link, without counting its node as lost.
  void Disconnect();

  const Network& network_;
  Router& router_;
  SessionStatus& status_;

  OpenRequest opening_;  // From the first node on, it names that node's numerics version.
  std::map<uint32_t, SessionSet> sets_;
  std::unique_ptr<Journal> journal_;     // Made once a node has accepted the scene's shape.
  bool journal_missed_a_scene_ = false;  // The last frame went in place.
  bool has_sent_a_scene_ = false;        // Through any journal.
  std::deque<Answer> answers_;  // Not yet received by the caller. All are older than journal_'s.
  bool has_local_ = false;
  LostNodes lost_nodes_;
  std::string home_;  // The address of the last node that had room for the whole session.
  Clock::time_point next_search_for_room_;

  std::optional<OpenLink> here_;  // The link in use.
  // A link that keeps the session's place, but may lack its latest sets or scene. Its node has
  // refused something, and another is being sought; or it has come back from a dealt stack.
  std::optional<OpenLink> spare_;
  std::optional<OpenLink> parked_;
  int64_t arrivals_ = 0;
  std::string credentials_;  // As they were at the last connection.
  int64_t part_bytes_ = 0;   // The latest node's.
  int64_t sent_ = 0;  // How many of the journal's frames here_ has taken, from the oldest on.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_FAILOVER_H_
