#include "client/remote/pool_transport.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "client/remote/stack_parts.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

// A shorter stack stays where the session is.
constexpr Seconds kLeastTimeToDeal{0.03};
// A lone address gains only if it is distant, or if it turns out to have more nodes behind it.
constexpr Seconds kLeastTimeToDealToOneAddress{0.1};
constexpr std::chrono::seconds kTimeAlone{2};

}  // namespace

PoolTransport::PoolTransport(std::shared_ptr<const Network> network, Router router,
                             SessionStatus& status)
    : network_(std::move(network)),
      router_(std::move(router)),
      status_(status),
      session_(*network_, router_, status),
      mover_(*network_, router_, session_) {}

absl::Status PoolTransport::Open(const OpenRequest& request) {
  RETICLE_RETURN_IF_ERROR(session_.Open(request));
  mover_.AfterOpening();
  status_.moves = 0;
  return absl::OkStatus();
}

absl::StatusOr<Attachment> PoolTransport::Attach(const AttachRequest& request,
                                                 const ReticleSet& pixels) {
  mover_.AfterAttaching();
  return session_.Attach({request, pixels});
}

absl::Status PoolTransport::Release(uint32_t set_id) {
  session_.Release(set_id);
  stack_times_.erase(set_id);
  return absl::OkStatus();
}

absl::Status PoolTransport::Send(const Frame& frame, Wait wait, Destination /*radiances*/) {
  ForgetParentsDealer();
  if (dealer_) dealer_->Send(frame);
  if (dealer_ || has_lost_parts_) return absl::OkStatus();
  if (stack_) return session_.Send(frame, wait);
  mover_.BeforeFrame(frame);
  if (!session_.has_local()) return session_.Send(frame, wait);
  const Clock::time_point started = router_.now();
  RETICLE_RETURN_IF_ERROR(session_.Send(frame, wait));
  const Seconds taken = router_.now() - started;
  // A local frame is already done, and the caller may not collect it for a long time.
  if (session_.is_local()) mover_.AfterFrame(taken);
  times_.push_back({taken, session_.is_local() ? -1 : status_.moves});
  return absl::OkStatus();
}

Answer PoolTransport::Receive() {
  ForgetParentsDealer();
  if (dealer_ || has_lost_parts_) {
    Answer answer = dealer_ ? dealer_->Receive() : Answer{.status = SendAgainError()};
    awaits_progress_ = !answer.status.ok();
    return answer;
  }
  const bool is_timed = !times_.empty() && times_.front().moves == status_.moves;
  const Clock::time_point started = is_timed ? router_.now() : Clock::time_point();
  Answer answer = session_.Receive();
  if (answer.status.ok()) awaits_progress_ = false;
  if (is_timed && answer.status.ok() && times_.front().moves == status_.moves) {
    mover_.AfterFrame(times_.front().so_far + (router_.now() - started));
  }
  if (!times_.empty()) times_.pop_front();
  return answer;
}

void PoolTransport::Withdraw(uint64_t first_id) {
  times_.clear();
  StopDealing();
  has_lost_parts_ = false;
  // The entry was made as the stack began, so this allocates nothing.
  if (stack_) stack_times_[stack_->set_id] += router_.now() - stack_->started;
  stack_.reset();
  session_.Withdraw(first_id);
}

void PoolTransport::ForgetParentsDealer() {
  if (!dealer_ || !dealer_->is_inherited()) return;
  std::ignore = dealer_.release();
  has_lost_parts_ = true;
}

void PoolTransport::StopDealing() {
  ForgetParentsDealer();
  if (dealer_ && dealer_->has_awaited_an_upload()) {
    stack_times_[stack_->set_id] = {};
    stack_->started = router_.now();
  }
  dealer_.reset();
}

Transport::PartLimits PoolTransport::PlanParts(const StackOutlook& stack) {
  ForgetParentsDealer();
  if (has_lost_parts_) return {1, 1};
  // Of a stack of unknown length, as many frames are expected as have been sent.
  const int64_t frames_left =
      stack.is_end_known ? stack.frames_left : std::max(stack.frames_left, stack.frames_sent);
  if (!stack_) {
    const uint32_t set_id = stack.samples.set_id;
    mover_.BeforeStack();
    stack_times_.try_emplace(set_id);
    stack_ = {set_id,
              FrameCost::Of(stack.samples, session_.sets().at(set_id), stack.layout,
                            /*in_stack=*/true),
              router_.now()};
  }
  if (!dealer_ && IsWorthDealing(stack, frames_left)) {
    // The parts in flight are answered first.
    if (session_.has_frames_due()) return {session_.PartLimitsFor(stack).frames, 1};
    StartDealing(stack, frames_left);
    ForgetParentsDealer();
  }
  // With nobody to share with, the local member is quicker on this thread, and in larger parts.
  if (dealer_ && dealer_->is_local_alone()) {
    if (dealer_->has_parts()) return {dealer_->PlanParts(frames_left).frames, 1};
    StopDealing();
    next_deal_ = router_.now() + kTimeAlone;
  }
  return dealer_ ? dealer_->PlanParts(frames_left) : session_.PartLimitsFor(stack);
}

bool PoolTransport::IsWorthDealing(const StackOutlook& stack, int64_t frames_left) const {
  if (awaits_progress_ || session_.place() == nullptr || stack.frames_left == 0 || frames_left < 2)
    return false;
  if (router_.now() < next_deal_) return false;
  Seconds time = stack_->cost.TimeOn(*session_.place()) * frames_left;
  // A node may be much slower than it says.
  if (stack.frames_sent > 0) {
    time =
        std::max(time, Seconds(router_.now() - stack_->started) * frames_left / stack.frames_sent);
  }
  const SessionSet& set = session_.sets().at(stack_->set_id);
  // Hashing a set takes nearly as long as uploading it.
  if (set.request.is_private && time < 2 * UploadTime(set.sent_bytes())) return false;
  const bool is_lone = router_.pool_size() == 1 && !session_.has_local();
  return time >= (is_lone ? kLeastTimeToDealToOneAddress : kLeastTimeToDeal);
}

void PoolTransport::StartDealing(const StackOutlook& stack, int64_t frames_left) {
  // Samples or a set that make no sense get their error from Failover.
  const SubpixelOffset any_offset;  // The frames may have offsets that bring the samples inside.
  const SampledStack part{{.offsets = {&any_offset, 1}}, stack.samples};
  awaits_progress_ = !session_.WindowsRead({.operation = part}).ok() ||
                     !session_.set(stack_->set_id).MakePublic().ok();
  if (awaits_progress_) return;
  const Opened& home = session_.place()->opened;
  DealtStack dealt{.opening = session_.opening(),
                   .scene = stack.layout,
                   .set = session_.sets().at(stack_->set_id),
                   .samples = stack.samples,
                   .cost = stack_->cost,
                   .own_cores = mover_.local_cores(),
                   .part_frames = NewPartFrames(home.node.limits, home.part_bytes,
                                                stack.layout.bytes(), stack.samples),
                   .earlier_time = stack_times_.at(stack_->set_id),
                   .is_end_known = stack.is_end_known};
  dealer_ =
      std::make_unique<Dealer>(*network_, router_, session_, status_, std::move(dealt), closing_);
  dealer_->Start(frames_left);
}

}  // namespace reticle::client
