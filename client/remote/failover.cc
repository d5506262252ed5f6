#include "client/remote/failover.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/remote/failures.h"
#include "client/remote/stack_parts.h"
#include "client/session/on_throw.h"
#include "core/model/features.h"
#include "core/model/limit_checks.h"
#include "core/planning/layer_placement.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

constexpr int kStackPartsInFlight = 6;
constexpr int kLoneFramesInFlight = 32;

}  // namespace

Failover::Failover(std::shared_ptr<const Network> network, Router router, SessionStatus& status)
    : network_(std::move(network)), router_(std::move(router)), status_(status) {}

absl::Status Failover::Open(const OpenRequest& request) {
  opening_ = request;
  RETICLE_RETURN_IF_ERROR(RunOnSomeNode(absl::OkStatus));
  journal_.emplace(SceneLayout{request.scene, PixelBytes(request.type)});
  return absl::OkStatus();
}

absl::StatusOr<Attachment> Failover::Attach(const AttachRequest& request,
                                            const ReticleSet& pixels) {
  const auto guard = OnThrow([&] { Disconnect(); });
  AwaitAll();
  Attachment attachment;
  RETICLE_RETURN_IF_ERROR(RunOnSomeNode([&]() -> absl::Status {
    RETICLE_ASSIGN_OR_RETURN(attachment, link_->Attach(request, pixels));
    // The session stays on the last node to refuse the set.
    const bool try_another = IsTransient(attachment.status) ||
                             (absl::IsOutOfRange(attachment.status) && !router_.IsLastLeft());
    return try_another ? attachment.status : absl::OkStatus();
  }));
  if (attachment.status.ok()) sets_.emplace(request.set_id, Set{request, pixels});
  return attachment;
}

absl::Status Failover::Release(uint32_t set_id) {
  const auto guard = OnThrow([&] { Disconnect(); });
  AwaitAll();
  // If the link fails, the node frees the whole session, and the set with it.
  if (link_ != nullptr && !link_->Release(set_id).ok()) Disconnect();
  sets_.erase(set_id);
  return absl::OkStatus();
}

absl::Status Failover::Send(const Frame& frame, Wait wait, std::span<double> /*radiances*/) {
  const auto guard = OnThrow([&] { Disconnect(); });
  RETICLE_ASSIGN_OR_RETURN(const std::vector<Rect> windows, WindowsRead(frame));
  while (!HasRoom()) AwaitOldest();
  if (frame.stack() != nullptr) {
    journal_->AddStack(frame);
  } else {
    journal_->AddScene(frame, windows, status_.node.limits.rects_per_frame);
  }
  // If it cannot go now, it goes when its answer is waited for.
  Transmit();
  journal_->KeepScene(wait);
  return absl::OkStatus();
}

Transport::PartLimits Failover::PartLimitsFor(const SampleList& samples) const {
  const int64_t frames =
      NewPartFrames(status_.node.limits, part_bytes_, journal_->layout().bytes(), samples);
  // Send must not wait for room in mid-stack: the session could move, and the limits change.
  if (!HasRoom()) return {frames, 1};
  return {frames, frames == 0 ? kLoneFramesInFlight : kStackPartsInFlight};
}

bool Failover::CanReceive() { return !answers_.empty() || (sent_ > 0 && link_->CanReceive()); }

Answer Failover::Receive() {
  const auto guard = OnThrow([&] { Disconnect(); });
  if (answers_.empty()) AwaitOldest();
  Answer answer = std::move(answers_.front());
  answers_.pop_front();
  return answer;
}

void Failover::Withdraw(uint64_t first_id) {
  while (!answers_.empty() && answers_.back().id >= first_id) answers_.pop_back();
  if (!WithdrawFromLink(first_id)) Disconnect();
  journal_->Withdraw(first_id);
}

bool Failover::WithdrawFromLink(uint64_t first_id) {
  const Journal& journal = *journal_;
  if (link_ == nullptr || journal.empty() || journal[journal.size() - 1].id < first_id) return true;
  if (journal[0].id < first_id) return false;
  // The journal's scene would keep edits that the node never had.
  for (int64_t i = sent_; i < journal.size(); ++i) {
    if (journal[i].stack() == nullptr) return false;
  }
  link_->WithdrawAll();
  sent_ = 0;
  return true;
}

absl::StatusOr<std::vector<Rect>> Failover::WindowsRead(const Frame& frame) const {
  const auto find_set = [&](uint32_t id) -> std::optional<DeviceSet> {
    const auto found = sets_.find(id);
    if (found == sets_.end()) return std::nullopt;
    return DeviceSet{.shape = found->second.request.sampled_shape()};
  };
  const Limits& limits = status_.node.limits;
  RETICLE_RETURN_IF_ERROR(CheckLayers(frame.layers, find_set, limits));
  std::vector<Rect> windows;
  if (const ComposedRows* rows = frame.composed_rows()) windows.push_back(rows->In(opening_.scene));
  if (const SampleList* samples = frame.samples()) {
    const AttachRequest& set = sets_.at(samples->set_id).request;
    if (!samples->degrees().empty() && !set.recipe) return AnglesNeedARecipe();
    RETICLE_ASSIGN_OR_RETURN(
        const PlacedSamples placed,
        PlaceSamples(*samples, set.sampled_shape(), opening_.scene, opening_.edge, limits));
    windows = WindowsOf(placed.placements, set.sampled_shape().reticle);
  }
  RETICLE_RETURN_IF_ERROR(network_->CheckFitsMessage(frame, limits));
  return windows;
}

bool Failover::HasRoom() const {
  const Limits& limits = status_.node.limits;
  return journal_->empty() ||
         (journal_->size() < limits.frames_in_flight && journal_->bytes() < limits.bytes_in_flight);
}

bool Failover::IsTooLargeAPart(const Frame& frame) const {
  const SampledStack* stack = frame.stack();
  return stack != nullptr &&
         stack->scenes.frames >
             MostPartFrames(status_.node.limits, journal_->layout().bytes(), stack->samples);
}

void Failover::Transmit() {
  Journal& journal = *journal_;
  if (link_ == nullptr || journal.empty()) return;
  // A frame that a node died under goes alone, so that the next death is not counted against the
  // frames after it.
  const int64_t deaths = lost_nodes_.CountUnder(journal[0].id);
  const int64_t end = deaths == 0 ? journal.size() : deaths < kMaxDeaths ? 1 : 0;
  while (sent_ < end && !IsTooLargeAPart(journal[sent_]) && link_->Send(journal[sent_]).ok()) {
    journal.Sent(sent_++);
  }
}

void Failover::AwaitOldest() {
  const int64_t before = journal_->size();
  const absl::Status status = RunOnSomeNode([&]() -> absl::Status {
    if (journal_->size() < before) return absl::OkStatus();  // Reopen has failed it as poison.
    const Frame& due = (*journal_)[0];
    if (IsTooLargeAPart(due)) {
      AnswerOldest({.status = PartTooLargeError()});
      return absl::OkStatus();
    }
    if (sent_ == 0) Transmit();
    RETICLE_ASSIGN_OR_RETURN(Answer answer, link_->Receive());
    if (answer.id != due.id ||
        (answer.status.ok() && std::ssize(answer.radiances) != due.AnswerSize(opening_.scene))) {
      return BadReplyError("the node's answer is not to the frame that was due");
    }
    AnswerOldest(std::move(answer));
    Transmit();
    return absl::OkStatus();
  });
  // The frame may have brought down the whole pool. The frames after it get a budget of their own.
  if (status.ok() || (absl::IsUnavailable(status) && FailOldestIfPoison())) return;
  while (!journal_->empty()) AnswerOldest({.status = status});
}

void Failover::AwaitAll() {
  while (!journal_->empty()) AwaitOldest();
}

void Failover::AnswerOldest(Answer answer) {
  answer.id = (*journal_)[0].id;
  answers_.push_back(std::move(answer));
  journal_->RemoveOldest();
  if (sent_ > 0) --sent_;
}

bool Failover::FailOldestIfPoison() {
  if (!journal_ || journal_->empty()) return false;
  const uint64_t id = (*journal_)[0].id;
  if (!lost_nodes_.IsPoison(id)) return false;
  const OpenRequest smallest{{1, 1}, opening_.type, opening_.edge, opening_.label};
  lost_nodes_.SearchFor(id, link_ != nullptr ? endpoint_.address : "",
                        [&](const Endpoint& endpoint) -> absl::StatusOr<Opened> {
                          RETICLE_ASSIGN_OR_RETURN(const auto link,
                                                   network_->Connect(endpoint, status_));
                          return link->Open(smallest);
                        });
  if (!lost_nodes_.IsPoison(id)) return false;
  AnswerOldest({.status = absl::DataLossError(absl::StrCat(
                    kMaxDeaths,
                    " nodes took this frame and none answered; the last failure: ", last_death_))});
  return true;
}

absl::Status Failover::RunOnSomeNode(absl::FunctionRef<absl::Status()> step) {
  router_.Renew();
  while (true) {
    absl::Status status;
    if (link_ == nullptr) {
      RETICLE_ASSIGN_OR_RETURN(endpoint_, router_.Next());
      status = Reopen();
    }
    const bool failed_to_move = !status.ok() && journal_.has_value();
    if (status.ok()) status = step();
    if (status.ok()) return status;
    DropFailedLink(status);
    if (absl::IsOutOfRange(status) && failed_to_move) {
      // Another node has held this session, so it is not too large for the pool. That node's
      // address is never struck off: it may be a load balancer's.
      status = absl::UnavailableError(status.message());
      endpoint_.address == home_ ? router_.Failed(status) : router_.Refused(status);
    } else if (absl::IsOutOfRange(status) && !router_.IsLastLeft()) {
      router_.Refused(status);
    } else if (IsTransient(status) ||
               (absl::IsUnauthenticated(status) && CredentialsWereRenewed())) {
      router_.Failed(status);
    } else {
      return status;
    }
  }
}

absl::Status Failover::Reopen() {
  credentials_ = network_->Credentials().value_or("");
  RETICLE_ASSIGN_OR_RETURN(link_, network_->Connect(endpoint_, status_));
  RETICLE_ASSIGN_OR_RETURN(Opened opened, link_->Open(opening_));
  RETICLE_RETURN_IF_ERROR(CheckNodeIsCurrent(opened.node));
  lost_nodes_.FoundAlive(opened.node.instance);
  // No frame is failed as poison until now, when it is known that the client can still reach a
  // node. Before that, one failed proxy could account for all the deaths.
  const bool poison = FailOldestIfPoison();
  router_.Reached();
  opening_.numerics_version = opened.numerics_version;
  status_.moves += status_.address.empty() ? 0 : 1;
  status_.address = endpoint_.address;
  status_.node = std::move(opened.node);
  status_.numerics_version = opened.numerics_version;
  part_bytes_ = opened.part_bytes;
  for (const auto& [id, set] : sets_) {
    RETICLE_ASSIGN_OR_RETURN(const Attachment attachment, link_->Attach(set.request, set.pixels));
    RETICLE_RETURN_IF_ERROR(attachment.status);
  }
  home_ = endpoint_.address;
  if (!journal_) return absl::OkStatus();
  if (std::optional<Edits> scene = journal_->Replay(status_.node.limits.rects_per_frame)) {
    // If this fails, the next call on the link fails too, and reports why.
    link_->Send({.scene = *std::move(scene)}).IgnoreError();
  }
  // The frames after a poison one are sent only when their answers are waited for. So the rest of a
  // stack, which is withdrawn at its first error, kills no more nodes.
  if (!poison) Transmit();
  return absl::OkStatus();
}

bool Failover::CredentialsWereRenewed() const {
  return network_->Credentials().value_or(credentials_) != credentials_;
}

void Failover::DropFailedLink(const absl::Status& cause) {
  if (sent_ > 0 && (IsBreak(cause) || IsSilence(cause))) {
    lost_nodes_.Add(endpoint_, status_.node.instance, (*journal_)[0].id, (*journal_)[sent_ - 1].id);
    last_death_ = absl::StrCat(endpoint_.address, ": ", cause.message());
  }
  Disconnect();
}

void Failover::Disconnect() {
  link_.reset();
  sent_ = 0;
}

}  // namespace reticle::client
