#include "client/remote/dealing/member.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <system_error>
#include <utility>

#include "client/remote/failures.h"
#include "client/remote/placement/load_survey.h"
#include "client/remote/stack_parts.h"
#include "client/session/set_source.h"
#include "client/session/stack_blocks.h"
#include "core/model/limit_checks.h"
#include "core/planning/placement.h"
#include "util/signals_blocked.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

using Stage = Member::State::Stage;

// A round trip is taken for distance, and not for a busy host, only if it is at least this long.
constexpr Seconds kDistantRoundTrip{4e-3};
constexpr int kMostConnectionsToANode = 16;
// An upload must save this many times its own time, and is awaited for as long.
constexpr double kSavingPerUpload = 2;
// An idle member asks again this often, since a part that another holds may have become overdue.
constexpr std::chrono::milliseconds kTimeBetweenAsking{5};
// A helper that has had nothing to do for this long gives its place back.
constexpr std::chrono::seconds kLongestIdleTime{2};

}  // namespace

Member::Member(Table& table, Role role, Endpoint endpoint, std::optional<OpenLink> link)
    : table_(table), role_(role), endpoint_(std::move(endpoint)), link_(std::move(link)) {
  if (link_) {  // Helpers judge their nodes against it, so it is present before any starts.
    const MutexLock lock(table_.mutex);
    Introduce();
  }
  borrower_.waiter.on_wait = [this](const std::string& /*awaited*/, Clock::duration silence) {
    silence_ = silence.count();
    if (is_stopped_ || abandons_part_) throw Interrupted();
  };
}

Member::~Member() {
  Stop();
  if (thread_.joinable()) thread_.join();
  const MutexLock lock(table_.mutex);
  std::erase(table_.present, &presence_);
}

void Member::Start() {
  wake_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  borrower_.waiter.wake = wake_.get();
  const SignalsBlocked blocked;
  try {
    if (wake_.valid()) thread_ = std::thread(&Member::Run, this);
  } catch (const std::system_error& error) {
    failure_ = absl::ResourceExhaustedError(error.what());
  }
  const MutexLock lock(table_.mutex);
  if (!thread_.joinable()) state.stage = Stage::kGone;
}

void Member::Stop() {
  {
    const MutexLock lock(table_.mutex);
    is_stopped_ = true;
  }
  table_.for_members.notify_all();
  if (wake_.valid()) eventfd_write(wake_.get(), 1);
}

void Member::AbandonPart() {
  if (!abandons_part_.exchange(true)) eventfd_write(wake_.get(), 1);
}

Member::Remains Member::Join() {
  if (thread_.joinable()) thread_.join();
  Remains remains{.failure = failure_,
                  .instance = presence_.instance,
                  .was_seated = seat_.has_value(),
                  .radiances = radiances_,
                  .frame_bytes = borrower_.status.frame_bytes,
                  .upload_bytes = borrower_.status.upload_bytes};
  remains.held = std::move(held_);
  if (link_) link_->link->SetBorrower(nullptr);
  remains.link = std::exchange(link_, std::nullopt);
  return remains;
}

void Member::Run() {
  try {
    failure_ = Serve();
  } catch (const Interrupted&) {
    link_works_ = endpoint_.is_local();
  } catch (const std::exception&) {  // Memory has run out, and the stack goes on without it.
    link_works_ = false;
  }
  Leave();
  // Only a link that the session may go on to use is kept. Any other is closed on this thread.
  if (!link_works_ || steps_down_ || (role_ != Role::kHome && !seat_)) link_.reset();
  if (link_) link_->link->WithdrawAll();
  {
    const MutexLock lock(table_.mutex);
    state.stage = Stage::kGone;
  }
  table_.for_caller.notify_one();
}

void Member::Leave() {
  {
    const MutexLock lock(table_.mutex);
    const bool has_died = IsBreak(failure_) || IsSilence(failure_);
    if (seat_) table_.deal.Leave(*seat_, has_died ? std::ssize(held_) : 0);
    std::erase(table_.present, &presence_);
    state.errand.reset();
    state.part_in_use.reset();
    state.awaited_until.reset();
  }
  table_.for_members.notify_all();
}

absl::Status Member::Serve() {
  if (link_) {
    link_->link->SetBorrower(&borrower_);
  } else {
    const auto prepare = [&](Link& link) {
      link.SetBorrower(&borrower_);
      if (role_ == Role::kExtra) link.AttachWithOpen(table_.stack.set.request);
    };
    RETICLE_ASSIGN_OR_RETURN(link_, OpenLink::Open(table_.network, endpoint_, table_.stack.opening,
                                                   table_.status, prepare));
    const MutexLock lock(table_.mutex);
    if (!Introduce()) return absl::OkStatus();
  }
  if (is_stopped_) return absl::OkStatus();
  RETICLE_RETURN_IF_ERROR(AttachSet());
  if (!link_->sets.contains(table_.stack.set.request.set_id)) return absl::OkStatus();
  return ComputeParts(TakeSeat());
}

Deal::Seat Member::TakeSeat() {
  const FrameCost& cost = table_.stack.cost;
  // The round trip has now been timed at least twice, and once with no handshake.
  const Seconds round_trip = link_->link->path().round_trip;
  if (const MutexLock lock(table_.mutex); round_trip < kDistantRoundTrip) {
    table_.near_nodes.insert(presence_.instance);
  } else if (role_ != Role::kExtra) {
    state.connections_wanted = static_cast<int>(std::min<double>(
        kMostConnectionsToANode, std::ceil(cost.TimeOn(*link_) / cost.TimeWithNoWindowOn(*link_))));
    state.has_news = true;
    table_.for_caller.notify_one();
  }
  // The node may still be at work on parts that others answered in the last stack.
  link_->link->AwaitAnswer([&] { return is_stopped_.load(); });
  const MutexLock lock(table_.mutex);
  const Deal::Seat seat =
      seat_.emplace(table_.deal.Join(cost.TimeOn(*link_), 2 * round_trip, Clock::now()));
  state.stage = Stage::kSeated;
  state.awaited_until.reset();
  table_.for_caller.notify_one();
  return seat;
}

bool Member::Introduce() {
  const FrameCost& cost = table_.stack.cost;
  NodeLoad& load = link_->opened.load;
  const auto on_same_node =
      std::ranges::count(table_.present, link_->opened.node.instance, &Presence::instance);
  // The first member there has judged the node's load, which now counts this stack's own sessions.
  if (role_ == Role::kExtra) load.busy_sessions = 1;
  presence_ = {link_->opened.node.instance, 1 / cost.TimeOn(*link_).count()};
  if (role_ != Role::kHome && !endpoint_.is_local()) {
    double others_rate = 0;
    for (const Presence* other : table_.present) others_rate += other->guessed_rate;
    const bool needs_scenes = table_.stack.part_frames > 0 &&
                              MostPartFrames(link_->opened.node.limits, table_.stack.scene.bytes(),
                                             table_.stack.samples) == 0;
    // A stack takes a place only if it leaves as many free as it then has. A crowded node is
    // busy enough without a helper, and gets one only if that would outdo all the members so far.
    if (load.free_places <= on_same_node || (role_ == Role::kHelper && on_same_node > 0) ||
        (IsCrowded(load) && !IsWorthMoving(others_rate, presence_.guessed_rate)) || needs_scenes ||
        table_.stack.own_cores.AreThoseOf(link_->opened.node)) {
      return false;
    }
  }
  table_.present.push_back(&presence_);
  state.stage = Stage::kAttaching;
  return true;
}

absl::Status Member::AttachSet() {
  const SessionSet& set = table_.stack.set;
  if (link_->sets.contains(set.request.set_id)) return absl::OkStatus();
  // A member that has the set reads none of it. So whether to upload is decided at the first read.
  bool pays = true;
  SetSource source = set.pixels.source();
  source.read = [&](int32_t first, int32_t most,
                    std::vector<std::byte>& bytes) -> absl::StatusOr<Bytes> {
    pays = first > 0 || UploadPays();
    return pays ? ReadOnCallersThread(first, most, bytes) : absl::CancelledError();
  };
  SessionSet by_errands{set.request, ReticleSet(std::move(source), set.pixels.digest())};
  const absl::Status status = link_->Attach(by_errands);
  // A node that has asked for pixels takes no other request until it has them.
  link_works_ = status.ok() || endpoint_.is_local();
  return pays ? status : absl::OkStatus();
}

bool Member::UploadPays() {
  const DealtStack& stack = table_.stack;
  const Seconds upload = UploadTime(stack.set.sent_bytes(), link_->link->path());
  const MutexLock lock(table_.mutex);
  double rate = table_.deal.Rate(Clock::now());
  if (rate == 0 && role_ != Role::kHome) {
    for (const Presence* other : table_.present)
      rate += other != &presence_ ? other->guessed_rate : 0;
  }
  if (rate == 0) return true;
  const Seconds left(static_cast<double>(table_.deal.frames_left()) / rate);
  if (left > kSavingPerUpload * upload) return true;
  // Stacks that have gone before are the best guess at those to come.
  const double share = presence_.guessed_rate / (presence_.guessed_rate + rate);
  if (!stack.is_end_known || stack.earlier_time * share < kSavingPerUpload * upload) return false;
  state.awaited_until =
      Clock::now() + std::chrono::ceil<Clock::duration>(2 * kSavingPerUpload * upload);
  return true;
}

absl::StatusOr<Bytes> Member::ReadOnCallersThread(int32_t first, int32_t most,
                                                  std::vector<std::byte>& bytes) {
  MutexLock lock(table_.mutex);
  const State::Errand& errand = state.errand.emplace(State::Errand{first, most, &bytes});
  table_.for_caller.notify_one();
  while (!errand.is_done && !is_stopped_) lock.Wait(table_.for_members);
  state.errand.reset();
  if (is_stopped_) throw Interrupted();
  RETICLE_RETURN_IF_ERROR(state.errand_status);
  return bytes;
}

absl::Status Member::ComputeParts(Deal::Seat seat) {
  Link& link = *link_->link;
  while (!is_stopped_ && !steps_down_) {
    const bool has_answer = !sent_.empty() && link.CanReceive();
    if (can_send_ && !has_answer && (TakeAndSendPart(seat) || sent_.empty())) continue;
    link.AwaitAnswer([&] { return is_stopped_.load(); });
    if (!is_stopped_) RETICLE_RETURN_IF_ERROR(ReceivePart(seat));
  }
  link_works_ = can_send_;
  return absl::OkStatus();
}

void Member::TryStepDown(Deal::Seat seat) {
  steps_down_ =
      role_ != Role::kHome && !endpoint_.is_local() && table_.deal.TryResign(seat, Clock::now());
}

bool Member::TakeAndSendPart(Deal::Seat seat) {
  int64_t number = 0;
  const Frame* frame = nullptr;
  {
    MutexLock lock(table_.mutex);
    if (table_.near_nodes.contains(presence_.instance)) {
      state.connections_wanted = 1;
      if (role_ == Role::kExtra && sent_.empty()) TryStepDown(seat);
      if (role_ == Role::kExtra && (steps_down_ || !sent_.empty())) return false;
    }
    const Clock::time_point idle_since = Clock::now();
    while (!is_stopped_) {
      if (!table_.is_ending) state.part_in_use = table_.deal.Take(seat, Clock::now());
      if (state.part_in_use) break;
      if (Clock::now() - idle_since > kLongestIdleTime) TryStepDown(seat);
      if (!sent_.empty() || steps_down_) break;
      lock.WaitUntil(table_.for_members, Clock::now() + kTimeBetweenAsking);
    }
    if (!state.part_in_use) return false;
    number = *state.part_in_use;
    frame = &table_.part(number).frame;
  }
  SendPart(number, *frame);
  const MutexLock lock(table_.mutex);
  state.part_in_use.reset();
  state.holding_up_since.reset();
  table_.for_caller.notify_one();
  // A request to abandon the part has come too late, and must not wake the next wait.
  if (abandons_part_.exchange(false) && !is_stopped_) {
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
  }
  return true;
}

void Member::SendPart(int64_t number, const Frame& frame) {
  const SampledStack* stack = frame.stack();
  if (endpoint_.is_local()) {
    SendPiece(number, frame, /*ends_part=*/true);
  } else if (stack == nullptr) {
    SendPiece(number, {frame.id, FindEdits(frame), frame.operation},
              /*ends_part=*/true);
  } else {
    const Opened& node = link_->opened;
    const int64_t most = NewPartFrames(node.node.limits, node.part_bytes,
                                       table_.stack.scene.bytes(), stack->samples);
    for (FrameBlock rest{stack->scenes}; can_send_ && rest.stack.frames > 0;) {
      const FrameBlock piece =
          rest.TakeFront(static_cast<int32_t>(std::min<int64_t>(most, rest.stack.frames)));
      SendPiece(number, {.id = frame.id, .operation = SampledStack{piece.stack, stack->samples}},
                rest.stack.frames == 0);
    }
  }
  if (stack == nullptr) link_->scene = OpenLink::SceneState::kUnknown;
}

void Member::SendPiece(int64_t number, const Frame& frame, bool ends_part) {
  // A link that has ended may still have answers to earlier parts, and then says why it ended.
  can_send_ = link_->link->Send(frame).ok();
  if (!can_send_) return;
  if (held_.empty() || (!sent_.empty() && sent_.back().ends_part)) held_.push_back(frame.id);
  sent_.push_back({number, frame.AnswerSize(table_.stack.scene.shape), ends_part});
}

Edits Member::FindEdits(const Frame& frame) {
  const DealtStack& stack = table_.stack;
  const auto& view = std::get<SceneView>(frame.scene);
  if (!scene_) scene_.emplace(stack.scene).Forget();  // The node may have had some other scene.
  // The samples were checked as the deal began. The node says if they leave the scene.
  const SetOutline set = stack.set.outline();
  const PlacedSamples placed =
      PlaceSamples(*frame.samples(), set, stack.scene.shape, Edge::kZero, WidestLimits())
          .value_or(PlacedSamples{});
  std::vector<Rect> rects = scene_->FindChanges(view, WindowsOf(placed.placements, set),
                                                link_->opened.node.limits.rects_per_frame);
  scene_->Update(view.pixels, rects);
  return stack.scene.Borrow(view.pixels, std::move(rects));
}

absl::Status Member::ReceivePart(Deal::Seat seat) {
  link_works_ = false;
  RETICLE_ASSIGN_OR_RETURN(Answer answer, link_->link->Receive());
  if (sent_.empty()) return BadReplyError("the node's answer is to no frame");
  const Sent sent = sent_.front();
  RETICLE_RETURN_IF_ERROR(CheckAnswer(answer, held_.front(), sent.answer_size));
  link_works_ = can_send_;
  silence_ = 0;
  // Another member may do better. If none does, Failover gets the same error and knows what to do.
  if (!answer.status.ok()) {
    held_.clear();
    return answer.status;
  }
  radiances_ += sent.answer_size;
  sent_.pop_front();
  if (!sent.ends_part || !rows_.empty()) {
    rows_.insert(rows_.end(), answer.radiances.begin(), answer.radiances.end());
    if (sent.ends_part) answer.radiances = std::exchange(rows_, {});
  }
  const MutexLock lock(table_.mutex);
  if (answer.advice) {
    link_->NoteAdvice(answer);
    presence_.guessed_rate = 1 / table_.stack.cost.TimeOn(*link_).count();
    if (answer.advice->load.free_places == 0) TryStepDown(seat);
  }
  if (!sent.ends_part) return absl::OkStatus();
  held_.erase(held_.begin());
  if (table_.deal.Answered(seat, Clock::now())) {
    table_.part(sent.number).answer = std::move(answer);
    table_.part(sent.number).answered_by = endpoint_.address;
    if (sent.number == table_.first_number) table_.for_caller.notify_one();
  }
  return absl::OkStatus();
}

}  // namespace reticle::client
