#include "client/remote/router.h"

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
// A busy node may hold a request for longer than the whole budget, and then fail. The budget starts
// again after that, but only so often, so that a request which is never answered still ends.
constexpr int kMostExtensions = 3;

}  // namespace

Router::Router(const Network& network, Time time, Random random)
    : network_(network), time_(std::move(time)), random_(std::move(random)) {}

Router::Router(const Network& network)
    : Router(network,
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
  Endpoint endpoint = std::move(search_.pass.back());
  search_.pass.pop_back();
  current_ = endpoint.address;
  reached_.reset();
  return endpoint;
}

absl::Status Router::Refill() {
  if (!search_.deadline) {
    search_.deadline = time_.now() + WithoutOverflow(network_.options().retry_budget);
    search_.pause = kFirstPause;
  } else if (const nanoseconds left = *search_.deadline - time_.now(); left > nanoseconds::zero()) {
    const auto jittered = std::chrono::floor<nanoseconds>(search_.pause * (1 + random_()) / 2);
    time_.sleep(std::min(jittered, left));
    search_.pause = std::min(2 * search_.pause, kLongestPause);
  } else {
    return GiveUp();
  }

  absl::StatusOr<std::vector<Endpoint>> endpoints = network_.Endpoints();
  if (absl::IsUnavailable(endpoints.status())) {
    search_.cause = std::string(endpoints.status().message());
    Report(network_.options().target, endpoints.status());
    return absl::OkStatus();
  }
  RETICLE_ASSIGN_OR_RETURN(search_.pass, std::move(endpoints));
  std::vector<Endpoint>& pass = search_.pass;
  std::erase_if(pass, [&](const Endpoint& e) { return search_.struck_off.contains(e.address); });
  if (pass.empty() && absl::IsOutOfRange(search_.refusal)) return search_.refusal;
  // Not std::shuffle, whose order for a seed differs from one C++ library to another.
  for (size_t left = pass.size(); left > 1; --left) {
    std::swap(pass[left - 1], pass[static_cast<size_t>(random_() * static_cast<double>(left))]);
  }
  // NOLINTNEXTLINE(modernize-use-ranges): Clang 14, which builds the fuzzers, cannot compile that.
  std::stable_partition(pass.begin(), pass.end(),
                        [&](const Endpoint& e) { return e.address == demoted_; });
  return absl::OkStatus();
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

void Router::Reached() { reached_ = time_.now(); }

bool Router::WorkedLong(const absl::Status& cause) const {
  if (!reached_ || IsStall(cause)) return false;
  const nanoseconds timeout = WithoutOverflow(network_.options().timeout);
  const nanoseconds budget = WithoutOverflow(network_.options().retry_budget);
  const nanoseconds worked = time_.now() - *reached_ - (IsSilence(cause) ? timeout : nanoseconds());
  return worked >= (budget > nanoseconds::zero() ? std::min(timeout, budget) : timeout);
}

void Router::Failed(const absl::Status& cause) {
  search_.cause = absl::StrCat(current_, ": ", cause.message());
  // A node that moved the session on (ABORTED) keeps its place. If all the sessions that reach
  // their maximum age avoided the node that they left, the load would swing between nodes.
  demoted_ = absl::IsAborted(cause) ? "" : current_;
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
  std::erase_if(search_.pass, [&](const Endpoint& e) { return e.address == current_; });
  if (absl::IsOutOfRange(cause) || !absl::IsOutOfRange(search_.refusal)) {
    search_.refusal = cause;
    search_.refuser = current_;
  }
  Report(current_, cause);
}

bool Router::IsLastLeft() const {
  const absl::StatusOr<std::vector<Endpoint>> endpoints = network_.Endpoints();
  return endpoints.ok() && std::ranges::all_of(*endpoints, [&](const Endpoint& e) {
           return e.address == current_ || search_.struck_off.contains(e.address);
         });
}

void Router::Report(const std::string& address, const absl::Status& cause) const {
  if (network_.options().on_retry) network_.options().on_retry(address, cause);
}

}  // namespace reticle::client
