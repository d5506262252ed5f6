#include "client/remote/dealing/member.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <system_error>
#include <utility>

#include "client/remote/failures.h"
#include "client/remote/stack_parts.h"
#include "client/session/set_source.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

using Stage = Member::State::Stage;

// A node with more busy sessions than this is kept busy without a helper.
constexpr double kMostOtherSessions = 2.5;
// A round trip is taken for distance, and not for a busy host, only if it is at least this long.
constexpr Seconds kDistantRoundTrip{4e-3};
constexpr int kMostConnectionsToANode = 16;
// An upload must save this many times its own time, and is awaited for as long.
constexpr double kSavingPerUpload = 2;
// An idle member asks again this often, since a part that another holds may have become overdue.
constexpr std::chrono::milliseconds kTimeBetweenAsking{5};
// A part cannot be taken back at once from this process's cores, so they wait for the nodes to
// join, for up to this share of the time that they would need alone.
constexpr double kShareOfTimeToAwaitNodes = 0.1;
constexpr Seconds kLongestWaitForNodes{0.02};

}  // namespace

Member::Member(Table& table, Role role, Endpoint endpoint, std::optional<OpenLink> link)
    : table_(table), role_(role), endpoint_(std::move(endpoint)), link_(std::move(link)) {
  if (link_) state.stage = Stage::kAttaching;
  borrower_.waiter.on_wait = [this](const std::string& /*awaited*/, Clock::duration silence) {
    silence_ = silence.count();
    if (is_stopped_ || abandons_part_) throw Interrupted();
  };
}

Member::~Member() {
  Stop();
  if (thread_.joinable()) thread_.join();
}

void Member::Start() {
  wake_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  borrower_.waiter.wake = wake_.get();
  // The thread changes nothing on the table until this has been counted.
  const MutexLock lock(table_.mutex);
  try {
    if (wake_.valid()) thread_ = std::thread(&Member::Run, this);
  } catch (const std::system_error&) {
    wake_ = Descriptor();
  }
  if (!thread_.joinable()) state.stage = Stage::kGone;
  if (thread_.joinable() && !endpoint_.is_local()) ++table_.nodes_joining;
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
                  .frame_bytes = borrower_.status.frame_bytes,
                  .upload_bytes = borrower_.status.upload_bytes};
  remains.held = std::move(sent_ids_);
  if (link_) link_->link->SetBorrower(nullptr);
  remains.link = std::exchange(link_, std::nullopt);
  return remains;
}

void Member::Run() {
  try {
    failure_ = Serve();
  } catch (const Interrupted&) {
    link_works_ = endpoint_.is_local();
  } catch (const std::exception&) {  // Memory has run out. The caller's thread will find that too.
    link_works_ = false;
  }
  Leave();
  // Only a link that the session may go on to use is kept. Any other is closed on this thread.
  if (!link_works_ || (role_ != Role::kHome && !seat_)) link_.reset();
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
    if (seat_) table_.deal.Leave(*seat_, has_died ? std::ssize(sent_) : 0);
    if (!seat_ && !endpoint_.is_local()) --table_.nodes_joining;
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
      if (role_ == Role::kWindow) link.AttachWithOpen(table_.stack.set.request);
    };
    RETICLE_ASSIGN_OR_RETURN(link_, OpenLink::Open(table_.network, endpoint_, table_.stack.opening,
                                                   borrower_.status, prepare));
  }
  if (!Introduce()) return absl::OkStatus();
  RETICLE_RETURN_IF_ERROR(AttachSet());
  if (!link_->sets.contains(table_.stack.set.request.set_id)) return absl::OkStatus();
  // The node may still be at work on parts that others answered in the last stack.
  link_->link->AwaitAnswer([&] { return is_stopped_.load(); });
  {
    const MutexLock lock(table_.mutex);
    seat_ = table_.deal.Join(table_.stack.cost.TimeOn(*link_), 2 * link_->link->path().round_trip,
                             Clock::now());
    state.stage = Stage::kSeated;
    state.awaited_until.reset();
    if (!endpoint_.is_local()) --table_.nodes_joining;
  }
  table_.for_members.notify_all();
  table_.for_caller.notify_one();
  return ComputeParts(*seat_);
}

bool Member::Introduce() {
  const FrameCost& cost = table_.stack.cost;
  NodeLoad& load = link_->opened.load;
  MutexLock lock(table_.mutex);
  const auto on_same_node =
      std::ranges::count(table_.present, link_->opened.node.instance, &Presence::instance);
  if (role_ == Role::kWindow) load.busy_sessions = 1;  // Most of them are this stack's own.
  presence_ = {link_->opened.node.instance, 1 / cost.TimeOn(*link_).count()};
  if (role_ != Role::kHome && !endpoint_.is_local()) {
    double others_rate = 0;
    for (const Presence* other : table_.present) others_rate += other->guessed_rate;
    const bool is_crowded = load.busy_sessions - 1 > kMostOtherSessions;
    // A stack leaves as many places free as it has taken, so that it keeps no session out.
    if (load.free_places <= on_same_node || (role_ == Role::kHelper && on_same_node > 0) ||
        (is_crowded && presence_.guessed_rate < 2 * others_rate) ||
        table_.stack.part_frames > MostPartFrames(link_->opened.node.limits,
                                                  table_.stack.scene.bytes(),
                                                  table_.stack.samples)) {
      return false;
    }
  }
  table_.present.push_back(&presence_);
  state.stage = Stage::kAttaching;
  if (role_ != Role::kWindow && link_->link->path().round_trip >= kDistantRoundTrip) {
    state.connections_wanted = static_cast<int>(std::min<double>(
        kMostConnectionsToANode, std::ceil(cost.TimeOn(*link_) / cost.TimeWithNoWindowOn(*link_))));
    state.has_news = true;
    table_.for_caller.notify_one();
  }
  if (endpoint_.is_local()) {
    const Seconds alone = cost.TimeOn(*link_) * table_.deal.frames_left();
    const auto until = Clock::now() + std::chrono::ceil<Clock::duration>(std::min(
                                          kLongestWaitForNodes, kShareOfTimeToAwaitNodes * alone));
    while (!is_stopped_ && table_.nodes_joining > 0 && lock.WaitUntil(table_.for_members, until)) {
    }
  }
  return !is_stopped_;
}

absl::Status Member::AttachSet() {
  const SessionSet& set = table_.stack.set;
  if (link_->sets.contains(set.request.set_id)) return absl::OkStatus();
  // Only the first read shows that the member lacks the set, and so what it would cost.
  bool pays = true;
  SetSource source = set.pixels.source();
  source.read = [&](int32_t first, int32_t most,
                    std::vector<std::byte>& bytes) -> absl::StatusOr<Bytes> {
    pays = first > 0 || UploadPays();
    return pays ? ReadOnCallersThread(first, most, bytes) : absl::CancelledError();
  };
  const absl::Status status =
      link_->Attach({set.request, ReticleSet(std::move(source), set.pixels.digest())});
  // A node that has asked for pixels takes no other request until it has them.
  link_works_ = status.ok() || endpoint_.is_local();
  return pays ? status : absl::OkStatus();
}

bool Member::UploadPays() {
  const DealtStack& stack = table_.stack;
  const Seconds upload = UploadTime(stack.set.sent_bytes(), link_->link->path());
  const MutexLock lock(table_.mutex);
  const double rate = table_.deal.Rate(Clock::now());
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
  while (!is_stopped_) {
    const bool has_answer = !sent_.empty() && link.CanReceive();
    if (const Frame* frame = can_send_ && !has_answer ? TakePart(seat) : nullptr) {
      SendPart(*frame);
      continue;
    }
    link.AwaitAnswer([&] { return is_stopped_.load(); });
    if (!is_stopped_) RETICLE_RETURN_IF_ERROR(ReceivePart(seat));
  }
  link_works_ = can_send_;
  return absl::OkStatus();
}

const Frame* Member::TakePart(Deal::Seat seat) {
  MutexLock lock(table_.mutex);
  while (!is_stopped_) {
    state.part_in_use = table_.deal.Take(seat, Clock::now());
    if (state.part_in_use) return &table_.part(*state.part_in_use).frame;
    if (!sent_.empty()) break;
    lock.WaitUntil(table_.for_members, Clock::now() + kTimeBetweenAsking);
  }
  return nullptr;
}

void Member::SendPart(const Frame& frame) {
  const DealtStack& stack = table_.stack;
  const SceneView* view = std::get_if<SceneView>(&frame.scene);
  if (view != nullptr) link_->scene = OpenLink::SceneState::kUnknown;
  can_send_ =
      (view == nullptr || endpoint_.is_local()
           ? link_->link->Send(frame)
           : link_->link->Send(
                 {frame.id, stack.scene.Borrow(view->pixels, stack.rects_read), frame.operation}))
          .ok();
  const MutexLock lock(table_.mutex);
  // A link that has ended may still have answers to earlier parts, and then says why it ended.
  if (can_send_) {
    sent_.push_back({*state.part_in_use, frame.AnswerSize(stack.scene.shape)});
    sent_ids_.push_back(frame.id);
  }
  state.part_in_use.reset();
  table_.for_caller.notify_one();
  // A request to abandon the part has come too late, and must not wake the next wait.
  if (abandons_part_.exchange(false) && !is_stopped_) {
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
  }
}

absl::Status Member::ReceivePart(Deal::Seat seat) {
  link_works_ = false;
  RETICLE_ASSIGN_OR_RETURN(Answer answer, link_->link->Receive());
  if (sent_.empty()) return BadReplyError("the node's answer is to no frame");
  const Sent sent = sent_.front();
  RETICLE_RETURN_IF_ERROR(CheckAnswer(answer, sent_ids_.front(), sent.answer_size));
  link_works_ = can_send_;
  silence_ = 0;
  // Another member may do better. If none does, Failover gets the same error and knows what to do.
  if (!answer.status.ok()) {
    sent_.clear();
    sent_ids_.clear();
    return answer.status;
  }
  if (answer.advice) link_->opened.load = answer.advice->load;
  sent_.pop_front();
  sent_ids_.erase(sent_ids_.begin());
  const MutexLock lock(table_.mutex);
  if (table_.deal.Answered(seat, Clock::now())) {
    table_.part(sent.number).answer = std::move(answer);
    table_.part(sent.number).answered_by = endpoint_.address;
    if (sent.number == table_.first_number) table_.for_caller.notify_one();
  }
  return absl::OkStatus();
}

}  // namespace reticle::client
