// The part of Failover that carries frames. failover_links.cc finds the links that they go on.

#include "client/remote/failover.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/remote/failures.h"
#include "client/remote/stack_parts.h"
#include "client/session/on_throw.h"
#include "core/model/limit_checks.h"
#include "core/planning/layer_placement.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

constexpr int kStackPartsInFlight = 6;
constexpr int kLoneFramesInFlight = 32;
// The local member's answer is copied to its place, so this bounds that second copy.
constexpr int64_t kMostLocalNumbers = 2 << 20;
// If every member is too small for a frame, later frames do not look again for this long.
constexpr std::chrono::seconds kTimeBetweenSearchesForRoom{10};

}  // namespace

Failover::Failover(const Network& network, Router& router, SessionStatus& status)
    : network_(network), router_(router), status_(status) {}

absl::Status Failover::Open(const OpenRequest& request) {
  opening_ = request;
  opening_.takes_advice = true;
  RETICLE_ASSIGN_OR_RETURN(has_local_, network_.HasLocal());
  if (has_local_) {
    // An engine that is full or too small leaves the nodes, but one that cannot start is an error.
    absl::Status status = Reopen({kEmbeddedAddress});
    if (absl::IsFailedPrecondition(status)) return status;
  }
  RETICLE_RETURN_IF_ERROR(RunOnSomeNode(absl::OkStatus));
  journal_ = std::make_unique<Journal>(layout());
  return absl::OkStatus();
}

absl::StatusOr<Attachment> Failover::Attach(SessionSet set) {
  const auto guard = OnThrow([&] { Disconnect(); });
  AwaitAll();
  Attachment attachment{set.request.set_id};
  // The local member is not yet given the set, unless there is some doubt that it has room.
  int64_t bytes = set.held_bytes();
  for (const auto& [id, other] : sets_) bytes += other.held_bytes();
  if (!is_local() || bytes > status_.node.session_device_bytes / 2) {
    RETICLE_RETURN_IF_ERROR(set.MakePublic());
    RETICLE_RETURN_IF_ERROR(RunOnSomeNode([&]() -> absl::Status {
      RETICLE_ASSIGN_OR_RETURN(attachment, here_->link->Attach(set.request, set.pixels));
      if (attachment.status.ok()) here_->sets.insert(set.request.set_id);
      // The session stays on the last node to refuse the set.
      const bool try_another = IsTransient(attachment.status) ||
                               (absl::IsOutOfRange(attachment.status) && !router_.IsLastLeft());
      if (try_another) SetAside();
      return try_another ? attachment.status : absl::OkStatus();
    }));
  }
  if (attachment.status.ok()) sets_.emplace(set.request.set_id, set);
  return attachment;
}

void Failover::Release(uint32_t set_id) {
  const auto guard = OnThrow([&] {
    Disconnect();
    spare_.reset();
  });
  AwaitAll();
  // If the link fails, the node frees the whole session, and the set with it.
  std::optional<OpenLink>& open = here_ ? here_ : spare_;
  if (open && open->sets.erase(set_id) > 0 && !open->link->Release(set_id).ok()) open.reset();
  parked_.reset();
  sets_.erase(set_id);
}

absl::Status Failover::Send(const Frame& frame, Transport::Wait wait) {
  if (frame.has_scene()) ChangeSceneType(frame.PixelTypeIn(opening_.type));
  // The session may move as it waits, so only afterwards is it known who needs the frame's sets.
  AwaitRoom();
  if (is_local()) {
    absl::Status status = AttachSetsOf(frame);
    if (!status.ok() && !IsTransient(status) && !absl::IsOutOfRange(status)) return status;
    if (!status.ok()) DropAndReport(status);
  }
  if (std::optional<absl::Status> sent = SendInPlace(frame)) return *std::move(sent);
  const auto guard = OnThrow([&] { Disconnect(); });
  RETICLE_ASSIGN_OR_RETURN(const std::vector<Rect> windows, WindowsRead(frame));
  if (spare_) spare_->scene = OpenLink::SceneState::kUnknown;
  if (!frame.has_scene()) {
    journal_->AddPart(frame);
  } else {
    SceneView view = std::get<SceneView>(frame.scene);
    if (std::exchange(journal_missed_a_scene_, false)) view.changed.reset();
    has_sent_a_scene_ = true;
    journal_->AddScene(frame, view, windows, status_.node.limits.rects_per_frame);
  }
  // If it cannot go now, it goes when its answer is waited for.
  Transmit();
  journal_->KeepScene(wait);
  return absl::OkStatus();
}

void Failover::ChangeSceneType(PixelType type) {
  if (type == journal_->layout().type) return;
  const auto guard = OnThrow([&] { Disconnect(); });
  AwaitAll();
  auto journal = std::make_unique<Journal>(SceneLayout{opening_.scene, type});
  if (has_sent_a_scene_) journal->ForgetScene();
  journal_ = std::move(journal);
}

absl::Status Failover::AttachSetsOf(const Frame& frame) {
  if (here_->sets.size() == sets_.size()) return absl::OkStatus();
  std::set<uint32_t> ids(frame.layers.set_ids.begin(), frame.layers.set_ids.end());
  if (frame.samples() != nullptr) ids.insert(frame.samples()->set_id);
  for (auto& [id, set] : sets_) {
    if (ids.contains(id)) RETICLE_RETURN_IF_ERROR(here_->Attach(set));
  }
  return absl::OkStatus();
}

std::optional<absl::Status> Failover::SendInPlace(const Frame& frame) {
  // A frame that nodes have died under takes the path that counts those deaths.
  if (!is_local() || !journal_->empty() || lost_nodes_.CountUnder(frame.id) > 0)
    return std::nullopt;
  journal_missed_a_scene_ = journal_missed_a_scene_ || frame.has_scene();
  here_->link->Send(frame).IgnoreError();
  absl::StatusOr<Answer> answer = here_->link->Receive();
  if (!answer.ok()) DropAndReport(answer.status());
  if (!answer.ok() || absl::IsOutOfRange(answer->status)) return std::nullopt;
  RETICLE_RETURN_IF_ERROR(answer->status);
  status_.frames_on[status_.address] += frame.scene_count();
  answers_.push_back(*std::move(answer));
  return absl::OkStatus();
}

Transport::PartLimits Failover::PartLimitsFor(const Transport::StackOutlook& stack) const {
  const int64_t bytes = stack.layout.bytes();
  if (is_local() && bytes <= kMaxStackFrameBytes)
    return {CeilDiv(kMostLocalNumbers, std::max<int64_t>(stack.samples.count(), 1)), 1};
  const int64_t frames = NewPartFrames(status_.node.limits, part_bytes_, bytes, stack.samples);
  // Send must not wait for room in mid-stack: the session could move, and the limits change.
  if (!HasRoom()) return {frames, 1};
  return {frames, frames == 0 ? kLoneFramesInFlight : kStackPartsInFlight};
}

Transport::AdjointLimits Failover::AdjointLimitsFor(const SampleList& samples) const {
  if (is_local()) return {kMostLocalNumbers, 1};
  return {NewPartNumbers(status_.node.limits, part_bytes_, samples),
          HasRoom() ? kStackPartsInFlight : 1};
}

bool Failover::CanReceive() {
  return !answers_.empty() || (sent_ > 0 && here_->link->CanReceive());
}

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
  if (!here_ || journal.empty() || journal[journal.size() - 1].id < first_id) return true;
  if (journal[0].id < first_id) return false;
  // The journal's scene would keep edits that the node never had.
  for (int64_t i = sent_; i < journal.size(); ++i) {
    if (journal[i].has_scene()) return false;
  }
  here_->link->WithdrawAll();
  sent_ = 0;
  return true;
}

absl::StatusOr<std::vector<Rect>> Failover::WindowsRead(const Frame& frame) const {
  const auto find_set = [&](uint32_t id) -> std::optional<DeviceSet> {
    const auto found = sets_.find(id);
    if (found == sets_.end()) return std::nullopt;
    const AttachRequest& set = found->second.request;
    return DeviceSet{.shape = set.sampled_shape(), .encoding = set.encoding()};
  };
  const Limits& limits = status_.node.limits;
  RETICLE_RETURN_IF_ERROR(CheckLayers(frame.layers, find_set, limits));
  std::vector<Rect> windows;
  if (const ComposedRows* rows = frame.composed_rows()) windows.push_back(rows->In(opening_.scene));
  if (const SampleList* samples = frame.samples()) {
    const SessionSet& set = sets_.at(samples->set_id);
    if (!samples->degrees().empty() && !set.request.recipe) return AnglesNeedARecipe();
    // Where frames have offsets, the session has checked that the samples stay inside them.
    const bool has_offsets = frame.stack() != nullptr && !frame.stack()->scenes.offsets.empty();
    RETICLE_ASSIGN_OR_RETURN(const PlacedSamples placed,
                             PlaceSamples(*samples, set.outline(), opening_.scene,
                                          has_offsets ? Edge::kZero : opening_.edge, limits));
    if (frame.has_scene()) windows = WindowsOf(placed.placements, set.outline());
  }
  RETICLE_RETURN_IF_ERROR(network_.CheckFitsMessage(frame, limits));
  if (frame.adjoint() != nullptr) RETICLE_RETURN_IF_ERROR(CheckRowFits(*frame.samples(), limits));
  return windows;
}

bool Failover::HasRoom() const {
  const Limits& limits = status_.node.limits;
  return journal_->empty() ||
         (journal_->size() < limits.frames_in_flight && journal_->bytes() < limits.bytes_in_flight);
}

bool Failover::IsTooLargeAPart(const Frame& frame) const {
  if (frame.has_scene() || is_local()) return false;
  if (frame.adjoint() != nullptr) return !FitsMessages(*frame.adjoint(), status_.node.limits);
  const SampledStack* stack = frame.stack();
  const int64_t frame_bytes = stack->scenes.pixels.size() / stack->scenes.frames;
  return stack->scenes.frames > MostPartFrames(status_.node.limits, frame_bytes, stack->samples);
}

void Failover::Transmit() {
  Journal& journal = *journal_;
  if (!here_ || journal.empty()) return;
  // A frame that a node died under goes alone, so that the next death is not counted against the
  // frames after it.
  const int64_t deaths = lost_nodes_.CountUnder(journal[0].id);
  const int64_t end = deaths == 0 ? journal.size() : deaths < kMaxDeaths ? 1 : 0;
  while (sent_ < end && !IsTooLargeAPart(journal[sent_]) &&
         here_->link->Send(journal[sent_]).ok()) {
    journal.Sent(sent_++);
  }
}

void Failover::AwaitOldest() {
  const int64_t before = journal_->size();
  const absl::Status status = RunOnSomeNode([&]() -> absl::Status {
    // The frame may be poison, and Resume may have failed it as such already.
    if (journal_->size() < before || FailOldestIfPoison()) return absl::OkStatus();
    const Frame& due = (*journal_)[0];
    if (IsTooLargeAPart(due)) {
      AnswerOldest({.status = SendAgainError()});
      return absl::OkStatus();
    }
    if (sent_ == 0) Transmit();
    RETICLE_ASSIGN_OR_RETURN(Answer answer, here_->link->Receive());
    RETICLE_RETURN_IF_ERROR(CheckAnswer(answer, due.id, due.AnswerSize(opening_.scene)));
    if (absl::IsOutOfRange(answer.status) && SeeksLargerNode()) {
      SetAside();
      return answer.status;
    }
    here_->NoteAdvice(answer);
    if (answer.status.ok()) status_.frames_on[status_.address] += due.scene_count();
    AnswerOldest(std::move(answer));
    Transmit();
    return absl::OkStatus();
  });
  // The frame may have brought down the whole pool. The frames after it get a budget of their own.
  if (status.ok() || (absl::IsUnavailable(status) && FailOldestIfPoison())) return;
  if (absl::IsOutOfRange(status) && spare_ && journal_->size() == before) {
    next_search_for_room_ = router_.now() + kTimeBetweenSearchesForRoom;
    return AnswerOldest({.status = status});
  }
  while (!journal_->empty()) AnswerOldest({.status = status});
}

bool Failover::SeeksLargerNode() {
  if (router_.now() < next_search_for_room_) return false;
  if (!router_.IsLastLeft()) return true;
  next_search_for_room_ = router_.now() + kTimeBetweenSearchesForRoom;
  return false;
}

void Failover::AwaitRoom() {
  const auto guard = OnThrow([&] { Disconnect(); });
  for (ResumeSpare(); !HasRoom(); ResumeSpare()) AwaitOldest();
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
  lost_nodes_.SearchFor(id, here_ ? here_->endpoint.address : "",
                        [&](const Endpoint& endpoint) -> absl::StatusOr<Opened> {
                          RETICLE_ASSIGN_OR_RETURN(const auto link,
                                                   network_.Connect(endpoint, status_));
                          return link->Open(smallest);
                        });
  if (!lost_nodes_.IsPoison(id)) return false;
  AnswerOldest({.status = absl::DataLossError(absl::StrCat(
                    kMaxDeaths, " nodes took this frame and none answered; the last failure: ",
                    lost_nodes_.last_cause()))});
  return true;
}

}  // namespace reticle::client
