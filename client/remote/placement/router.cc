#include "client/remote/placement/router.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "client/remote/failures.h"
#include "client/remote/waiting.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

using std::chrono::nanoseconds;

constexpr nanoseconds kFirstPause = std::chrono::milliseconds(20);
constexpr nanoseconds kLongestPause = std::chrono::seconds(1);
constexpr nanoseconds kShortestPoll = std::chrono::microseconds(50);
constexpr nanoseconds kLongestWaitForLoads = std::chrono::milliseconds(150);
// A busy node may hold a request for longer than the whole budget, and then fail. The budget starts
// again after that, but only so often, so that a request which is never answered still ends.
constexpr int kMostExtensions = 3;

}  // namespace

Router::Router(const Network& network, std::shared_ptr<RecentFailures> failures, Time time,
               Random random)
    : network_(network),
      failures_(std::move(failures)),
      time_(std::move(time)),
      random_(std::move(random)) {}

Router::Router(const Network& network, std::shared_ptr<RecentFailures> failures)
    : Router(network, std::move(failures),
             {Clock::now, [&network](nanoseconds time) { Pause(time, network.options().on_wait); }},
             SeededRandom(std::random_device()())) {}

Router::Random Router::SeededRandom(uint64_t seed) {
  return [bits = std::mt19937_64(seed)]() mutable {
    return std::ldexp(static_cast<double>(bits() >> 11), -53);
  };
}

void Router::Renew() { search_ = Search(); }

absl::StatusOr<Endpoint> Router::Next() {
  // Every node is tried once however long that takes. Later passes stop when the budget is spent,
  // and so does the first if the client is what is slow.
  if ((search_.pause > kFirstPause || search_.stalled) && time_.now() >= search_.deadline) {
    search_.pass.clear();
  }
  while (search_.pass.empty()) RETICLE_RETURN_IF_ERROR(Refill());
  Endpoint endpoint = std::move(search_.pass.back().endpoint);
  search_.pass.pop_back();
  current_ = endpoint.address;
  reached_.reset();
  return endpoint;
}

absl::Status Router::Refill() {
  const bool is_first = !search_.deadline;
  if (is_first) {
    search_.deadline = time_.now() + WithoutOverflow(network_.options().retry_budget);
    search_.pause = kFirstPause;
  } else if (const nanoseconds left = *search_.deadline - time_.now(); left > nanoseconds::zero()) {
    const auto jittered = std::chrono::floor<nanoseconds>(search_.pause * (1 + random_()) / 2);
    time_.sleep(std::min(jittered, left));
    search_.pause = std::min(2 * search_.pause, kLongestPause);
  } else {
    return GiveUp();
  }

  EndpointList endpoints = network_.Endpoints();
  if (absl::IsUnavailable(endpoints.status())) {
    search_.cause = std::string(endpoints.status().message());
    Report(network_.options().target, endpoints.status());
    return absl::OkStatus();
  }
  RETICLE_ASSIGN_OR_RETURN(std::vector<Endpoint> left, std::move(endpoints));
  pool_size_ = std::ssize(left);
  std::erase_if(left, [&](const Endpoint& e) { return search_.struck_off.contains(e.address); });
  if (left.empty() && absl::IsOutOfRange(search_.refusal)) return search_.refusal;
  // Later passes come only if no node has taken the session, and then any that does will do.
  const int most_asked = is_first && left.size() > 1 ? kNodesAsked : 0;
  search_.pass = SurveyAndRank(std::move(left), most_asked);
  std::ranges::reverse(search_.pass);
  return absl::OkStatus();
}

bool Router::HasJustFailed(const std::string& address) const {
  const Clock::time_point time = now();
  return failures_->AvoidedUntil(address, time) > time;
}

void Router::Shuffle(std::vector<Endpoint>& endpoints) {
  // Not std::shuffle, whose order for a seed differs from one C++ library to another.
  for (size_t left = endpoints.size(); left > 1; --left) {
    std::swap(endpoints[left - 1],
              endpoints[static_cast<size_t>(random_() * static_cast<double>(left))]);
  }
}

LoadSurvey Router::StartSurvey(std::vector<Endpoint> endpoints, int most_asked,
                               Clock::duration longest) {
  Shuffle(endpoints);
  return {network_, *failures_, std::move(endpoints), most_asked, now(), longest};
}

std::vector<Candidate> Router::Rank(LoadSurvey survey) {
  // When a node dies, all its sessions choose at once and see the same loads. Each blurs those in
  // its own way, so that they do not all choose the same node.
  return std::move(survey).Ranked(now(), [&] { return 1 + random_() / 2; });
}

std::vector<Candidate> Router::SurveyAndRank(std::vector<Endpoint> endpoints, int most_asked) {
  const Clock::time_point started = now();
  LoadSurvey survey = StartSurvey(std::move(endpoints), most_asked, kLongestWaitForLoads);
  while (!survey.Poll(now())) time_.sleep(kShortestPoll + (now() - started) / 8);
  return Rank(std::move(survey));
}

void Router::CouldNotMove(const std::string& address, const absl::Status& cause) {
  failures_->Add(address, cause, now());
  Report(address, cause);
}

absl::Status Router::GiveUp() const {
  const std::string spent =
      absl::StrCat(" served the session within ",
                   std::chrono::duration<double>(network_.options().retry_budget).count(), " s");
  const std::string last = search_.cause.empty() ? "" : "; the last failure: " + search_.cause;
  if (search_.refusal.ok()) return absl::UnavailableError(absl::StrCat("no node", spent, last));
  return {search_.refusal.code(), absl::StrCat(search_.refuser, ": ", search_.refusal.message(),
                                               "; and no other node", spent, last)};
}

void Router::Reached(const std::string& address) {
  current_ = address;
  reached_ = time_.now();
}

bool Router::WorkedLong(const absl::Status& cause) const {
  if (!reached_ || IsStall(cause)) return false;
  const nanoseconds timeout = WithoutOverflow(network_.options().timeout);
  const nanoseconds budget = WithoutOverflow(network_.options().retry_budget);
  const nanoseconds worked = time_.now() - *reached_ - (IsSilence(cause) ? timeout : nanoseconds());
  return worked >= (budget > nanoseconds::zero() ? std::min(timeout, budget) : timeout);
}

void Router::Failed(const absl::Status& cause) {
  search_.cause = absl::StrCat(current_, ": ", cause.message());
  failures_->Add(current_, cause, now());
  if (search_.deadline && IsStall(cause)) search_.stalled = true;
  if (search_.deadline && search_.extensions < kMostExtensions && WorkedLong(cause)) {
    ++search_.extensions;
    search_.deadline.reset();
    search_.pass.clear();
  }
  Report(current_, cause);
}

void Router::Refused(const absl::Status& cause) {
  search_.struck_off.insert(current_);
  std::erase_if(search_.pass,
                [&](const Candidate& one) { return one.endpoint.address == current_; });
  if (absl::IsOutOfRange(cause) || !absl::IsOutOfRange(search_.refusal)) {
    search_.refusal = cause;
    search_.refuser = current_;
  }
  Report(current_, cause);
}

bool Router::IsLastLeft() const {
  const EndpointList endpoints = network_.Endpoints();
  return endpoints.ok() && std::ranges::all_of(*endpoints, [&](const Endpoint& e) {
           return e.address == current_ || search_.struck_off.contains(e.address);
         });
}

void Router::Report(const std::string& address, const absl::Status& cause) const {
  if (network_.options().on_retry) network_.options().on_retry(address, cause);
}

}  // namespace reticle::client
