#include "client/remote/dealing/dealer.h"

#include <algorithm>
#include <new>
#include <utility>

#include "client/remote/failures.h"
#include "client/session/set_source.h"

namespace reticle::client {
namespace {

constexpr size_t kMostMembers = 64;
// Parts are kept until those before them have been answered, which bounds the client's memory.
constexpr int64_t kPartsKeptPerMember = 4;
constexpr int64_t kMostKeptBytes = 256 << 20;
constexpr int64_t kLeastPartsKept = 6;

// Parts shrink as the stack runs out, so that the members end together. But a part needs enough
// frames for a good matrix product, and enough work to hide its round trip.
constexpr int64_t kPartsLeftPerMember = 2;
constexpr int64_t kFramesForAGoodProduct = 48;
constexpr int64_t kFramesForAnyProduct = 4;
constexpr Seconds kLeastPartTime{1e-3};

// Opening a session and attaching a set that the node has take a few milliseconds.
constexpr Seconds kLeastTimeLeftToRecruit{0.01};
// An address that has a member may be a load balancer's, but seldom is.
constexpr Seconds kLeastTimeLeftToDialAgain{0.5};
constexpr std::chrono::milliseconds kTimeBetweenRecruiting{20};
constexpr std::chrono::microseconds kTimeBetweenLookupChecks{250};
// A part cannot be taken back at once from this process's cores, so they wait for a node to join,
// for up to this share of the time that they would need alone.
constexpr double kShareOfTimeToAwaitNodes = 0.1;
constexpr Seconds kLongestWaitForNodes{0.02};
// Letting go of a part breaks a link, so the session's own gets this long to finish sending it.
constexpr std::chrono::milliseconds kPatienceWithHome{250};
constexpr int64_t kFavourToHome = 10;

bool IsHomeNode(const Member& member) {
  return member.role() == Member::Role::kHome && !member.endpoint().is_local();
}

}  // namespace

Dealer::Dealer(const Network& network, Router& router, Failover& session, SessionStatus& status,
               DealtStack stack, std::vector<std::unique_ptr<Link>>& closing)
    : network_(network),
      router_(router),
      session_(session),
      status_(status),
      closing_(closing),
      table_(network, status, std::move(stack)),
      recruiter_(network, router),
      guessed_frame_time_(table_.stack.cost.TimeOn(*session.place())),
      is_home_crowded_(IsCrowded(session.place()->opened.load)),
      least_part_frames_(static_cast<int64_t>(
          std::min(kLeastPartTime / table_.stack.cost.TimeWithNoWindowOn(*session.place()), 1e9))) {
  closing_.clear();
  const Endpoint home = session.place()->endpoint;
  members_.emplace_back(table_, Member::Role::kHome, home, session.Lend());
}

void Dealer::Start(int64_t frames_left) {
  Member& home = members_.front();
  {
    const MutexLock lock(table_.mutex);
    table_.deal.Expect(frames_left, frames_left);
  }
  // If the session's own node is crowded, the others are likely to be, and to give no help.
  expected_members_ = is_home_crowded_ ? 1 : router_.pool_size() > 0 ? router_.pool_size() : 2;
  least_part_frames_ =
      std::max(least_part_frames_, std::clamp(frames_left / (4 * expected_members_),
                                              kFramesForAnyProduct, kFramesForAGoodProduct));
  Recruit();
  if (home.endpoint().is_local()) {
    AwaitANode(std::min(kLongestWaitForNodes,
                        kShareOfTimeToAwaitNodes * guessed_frame_time_ * frames_left));
  }
  if (!is_inherited() && !is_local_alone()) home.Start();
}

void Dealer::AwaitANode(Seconds longest) {
  const auto until = Clock::now() + std::chrono::ceil<Clock::duration>(longest);
  for (Tend(); !is_inherited() && !is_local_alone() && Clock::now() < until; Tend()) {
    MutexLock lock(table_.mutex);
    if (table_.deal.members() > 0) return;
    if (!NeedsTending()) lock.WaitUntil(table_.for_caller, std::min(until, next_recruiting_));
  }
}

Dealer::~Dealer() {
  StopAll();
  for (Member& member : members_) Collect(member);
  if (kept_) session_.TakeBack(*std::move(kept_));
}

void Dealer::StopAll() {
  if (!members_.empty() && IsHomeNode(members_.front())) {
    const auto until = Clock::now() + kPatienceWithHome;
    MutexLock lock(table_.mutex);
    table_.is_ending = true;
    while (members_.front().state.part_in_use && lock.WaitUntil(table_.for_caller, until)) {
    }
  }
  for (Member& member : members_) member.Stop();
}

Member::Remains Dealer::Collect(Member& member) {
  Member::Remains remains = member.Join();
  status_.frame_bytes += remains.frame_bytes;
  status_.upload_bytes += remains.upload_bytes;
  if (!remains.link) return remains;
  // The session goes on with its own link, unless another has all its sets and has done far more.
  // Failing that, it goes on with the link that has done most.
  const bool is_home = member.role() == Member::Role::kHome;
  const bool has_sets = is_home || remains.link->sets.size() == session_.sets().size();
  const bool is_sound = remains.failure.ok() && (remains.radiances > 0 || remains.held.empty());
  const std::tuple merit(has_sets, is_sound,
                         is_home ? kFavourToHome * (remains.radiances + 1) : remains.radiances);
  if (!kept_ || merit > kept_merit_) {
    std::swap(kept_, remains.link);
    kept_merit_ = merit;
  }
  try {
    if (remains.link) remains.link->link->Close();
    if (remains.link && closing_.size() < kMostMembers)
      closing_.push_back(std::move(remains.link->link));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the link is destroyed now.
  }
  return remains;
}

bool Dealer::has_parts() {
  const MutexLock lock(table_.mutex);
  return !table_.parts.empty();
}

bool Dealer::is_local_alone() const {
  return members_.size() == 1 && members_.front().endpoint().is_local() &&
         !recruiter_.is_looking_up();
}

Transport::PartLimits Dealer::PlanParts(int64_t frames_left) {
  const DealtStack& stack = table_.stack;
  const int64_t part_frames = PartFrames(frames_left);
  const int64_t frames = std::max<int64_t>(part_frames, 1);
  const int64_t most_frames = kMostKeptBytes / stack.cost.bytes;
  const auto bounded = [&](int64_t parts) {
    const int64_t useful = kPartsKeptPerMember * (std::ssize(members_) + 1);
    return std::max(kLeastPartsKept, std::min(useful, parts));
  };
  is_all_sent_ = frames_left == 0;
  const MutexLock lock(table_.mutex);
  table_.deal.Expect(frames_left, bounded(most_frames / frames) * frames);
  // Parts shrink as members join and as the stack runs out, so those that are kept may be larger.
  return {part_frames, static_cast<int>(bounded(table_.deal.PartsWithin(most_frames, frames)))};
}

int64_t Dealer::PartFrames(int64_t frames_left) const {
  // The first parts are cut before any member has joined.
  const int64_t members = has_answered_ ? std::ssize(members_) : expected_members_;
  if (members <= 1) return table_.stack.part_frames;
  return std::min(table_.stack.part_frames,
                  std::max(least_part_frames_, frames_left / (kPartsLeftPerMember * members)));
}

void Dealer::Send(const Frame& frame) {
  {
    const MutexLock lock(table_.mutex);
    table_.parts.push_back({frame});
    table_.deal.AddPart(frame.scene_count(), session_.lost_nodes().CountUnder(frame.id));
  }
  table_.for_members.notify_all();
  Tend();
}

Answer Dealer::Receive() {
  while (true) {
    Tend();
    if (is_inherited()) return {.status = SendAgainError()};
    {
      MutexLock lock(table_.mutex);
      const auto until = std::min(next_wait_call_, next_recruiting_);
      while (!PrepareHandOver() && CanGoOn() && !NeedsTending() &&
             lock.WaitUntil(table_.for_caller, until)) {
      }
      if (PrepareHandOver()) {
        Table::Part& part = table_.parts.front();
        status_.frames_on[part.answered_by] += part.frame.scene_count();
        Answer answer = std::move(*part.answer);
        table_.parts.pop_front();
        ++table_.first_number;
        has_answered_ = true;
        table_.deal.RemoveOldest();
        return answer;
      }
      if (!CanGoOn()) break;
    }
  }
  RemoveGone();
  if (!is_inherited()) StopAndSuspectAll();
  return {.status = SendAgainError()};
}

bool Dealer::PrepareHandOver() {
  if (!table_.parts.front().answer) return false;
  bool can = true;
  for (Member& member : members_) {
    Member::State& state = member.state;
    // The caller may free the part's pixels as soon as it has the answer.
    if (state.part_in_use == table_.first_number) {
      if (!state.holding_up_since) state.holding_up_since = Clock::now();
      if (!IsHomeNode(member) || Clock::now() - *state.holding_up_since > kPatienceWithHome)
        member.AbandonPart();
      can = false;
    }
    if (is_all_sent_ && table_.parts.size() == 1 && state.awaited_until > Clock::now()) {
      has_awaited_an_upload_ = true;
      can = false;
    }
  }
  return can;
}

bool Dealer::CanGoOn() {
  if (table_.parts.front().answer) return true;
  return !table_.deal.is_stuck() && std::ranges::any_of(members_, [](const Member& member) {
    return member.state.stage == Member::State::Stage::kAttaching ||
           member.state.stage == Member::State::Stage::kSeated;
  });
}

bool Dealer::NeedsTending() {
  return std::ranges::any_of(members_, [](const Member& member) {
    const Member::State& state = member.state;
    return state.stage == Member::State::Stage::kGone || (state.errand && !state.errand->is_done) ||
           state.has_news;
  });
}

void Dealer::Tend() {
  // Any of the caller's functions may fork.
  RemoveGone();
  if (is_inherited()) return;
  Recruit();
  RunErrands();
  if (!is_inherited()) CallOnWait();
}

void Dealer::RunErrands() {
  for (Member& member : members_) {
    std::optional<Member::State::Errand> errand;
    {
      const MutexLock lock(table_.mutex);
      errand = member.state.errand;
    }
    if (!errand || errand->is_done) continue;
    // The member waits until it is answered or stopped, and only this thread does either.
    std::vector<std::byte>& bytes = *errand->bytes;
    const absl::StatusOr<Bytes> block =
        table_.stack.set.pixels.source().read(errand->first, errand->most, bytes);
    if (is_inherited()) return;
    if (block.ok() && block->data() == bytes.data()) bytes.resize(block->size());
    if (block.ok() && block->data() != bytes.data()) bytes = {block->begin(), block->end()};
    {
      const MutexLock lock(table_.mutex);
      member.state.errand->is_done = true;
      member.state.errand_status = block.status();
    }
    table_.for_members.notify_all();
  }
}

void Dealer::RemoveGone() {
  for (auto member = members_.begin(); member != members_.end() && !is_inherited();) {
    bool is_gone = false;
    uint64_t oldest_id = 0;
    {
      const MutexLock lock(table_.mutex);
      is_gone = member->state.stage == Member::State::Stage::kGone;
      if (!table_.parts.empty()) oldest_id = table_.parts.front().frame.id;
    }
    if (!is_gone) {
      ++member;
      continue;
    }
    const Endpoint endpoint = member->endpoint();
    Member::Remains remains = Collect(*member);
    member = members_.erase(member);
    const absl::Status& cause = remains.failure;
    if (!IsBreak(cause) && !IsSilence(cause)) remains.held.clear();
    session_.lost_nodes().Add(endpoint, remains.instance, remains.held, oldest_id, cause);
    if (recruiter_.Lost(endpoint.address, remains.was_seated, !cause.ok(), Clock::now()) &&
        (IsTransient(cause) || remains.instance == 0) && !absl::IsResourceExhausted(cause)) {
      router_.CouldNotMove(endpoint.address, cause);
    }
  }
}

void Dealer::StopAndSuspectAll() {
  StopAll();
  for (; !members_.empty(); members_.pop_front()) {
    Member::Remains remains = Collect(members_.front());
    if (members_.front().endpoint().is_local()) continue;
    session_.lost_nodes().Add(members_.front().endpoint(), remains.instance, remains.held, 0,
                              absl::UnavailableError("it was left with the frame unanswered"));
  }
}

void Dealer::Recruit() {
  const Clock::time_point now = Clock::now();
  Seconds left{};
  size_t most = 0;
  bool has_news = false;
  bool is_any_opening = false;
  std::vector<std::pair<Endpoint, int>> distant;
  {
    const MutexLock lock(table_.mutex);
    for (Member& member : members_) {
      has_news = std::exchange(member.state.has_news, false) || has_news;
      is_any_opening = is_any_opening || member.state.stage == Member::State::Stage::kOpening;
      if (member.state.connections_wanted > 1)
        distant.emplace_back(member.endpoint(), member.state.connections_wanted);
    }
    if (now < next_recruiting_ && !has_news) return;
    const double rate = table_.deal.Rate(now);
    const int64_t frames = table_.deal.frames_left();
    left = (rate > 0 ? Seconds(1 / rate) : guessed_frame_time_) * frames;
    most = std::min<size_t>(
        kMostMembers,
        1 + frames / std::clamp<int64_t>(table_.stack.part_frames, 1, least_part_frames_) / 2);
    most = std::max<size_t>(most, 2);
  }
  next_recruiting_ = now + kTimeBetweenRecruiting;
  if (left < kLeastTimeLeftToRecruit) return;
  const std::vector<Endpoint>& endpoints = recruiter_.Endpoints(now);
  if (recruiter_.is_looking_up() && now - created_ < kTimeBetweenRecruiting)
    next_recruiting_ = now + kTimeBetweenLookupChecks;

  const auto members_at = [&](const Endpoint& endpoint) {
    return std::ranges::count(members_, endpoint.address,
                              [](const Member& member) { return member.endpoint().address; });
  };
  const auto may_add = [&](const Endpoint& endpoint) {
    return members_.size() < most && recruiter_.IsDue(endpoint.address, now) &&
           !router_.HasJustFailed(endpoint.address);
  };
  const bool is_lone = std::ranges::count(endpoints, false, &Endpoint::is_local) == 1;
  for (const Endpoint& endpoint : endpoints) {
    const bool dials_again = is_lone && !endpoint.is_local() && !is_any_opening &&
                             distant.empty() && left >= kLeastTimeLeftToDialAgain;
    if (may_add(endpoint) && (members_at(endpoint) == 0 || dials_again)) {
      AddMember(Member::Role::kHelper, endpoint);
    }
  }
  for (const auto& [endpoint, wanted] : distant) {
    while (may_add(endpoint) && members_at(endpoint) < wanted)
      AddMember(Member::Role::kExtra, endpoint);
  }
}

void Dealer::AddMember(Member::Role role, const Endpoint& endpoint) {
  members_.emplace_back(table_, role, endpoint, std::nullopt).Start();
}

void Dealer::CallOnWait() {
  const Clock::time_point now = Clock::now();
  if (now < next_wait_call_) return;
  next_wait_call_ = now + kTimeBetweenWaitCalls;
  const OnWait& on_wait = network_.options().on_wait;
  if (std::ranges::any_of(members_, &Endpoint::is_local, &Member::endpoint))
    network_.BetweenSteps();
  if (!on_wait || members_.empty()) return;
  // The stack goes on while any member does.
  const Member& liveliest = *std::ranges::min_element(members_, {}, &Member::silence);
  on_wait(liveliest.endpoint().address, liveliest.silence());
}

}  // namespace reticle::client
