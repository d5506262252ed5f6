#include "client/grpc/router.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

using std::chrono::nanoseconds;

constexpr nanoseconds kFirstPause = std::chrono::milliseconds(20);
constexpr nanoseconds kLongestPause = std::chrono::seconds(1);

}  // namespace

Router::Router(const Network& network, Time time, uint64_t seed)
    : network_(network), time_(std::move(time)), random_(seed) {}

Router::Time Router::RealTime() {
  return {std::chrono::steady_clock::now, [](nanoseconds t) { std::this_thread::sleep_for(t); }};
}

absl::StatusOr<Endpoint> Router::Next() {
  // Every node is tried once however long that takes. Later passes stop when the budget is spent.
  if (pause_ > kFirstPause && time_.now() >= *deadline_) pass_.clear();
  while (pass_.empty()) RETICLE_RETURN_IF_ERROR(Refill());
  Endpoint endpoint = std::move(pass_.back());
  pass_.pop_back();
  current_ = endpoint.address;
  return endpoint;
}

absl::Status Router::Refill() {
  const auto budget = network_.options().retry_budget;
  if (!deadline_) {
    deadline_ = time_.now() + std::min<std::chrono::milliseconds>(budget, std::chrono::years(100));
    pause_ = kFirstPause;
  } else if (const nanoseconds left = *deadline_ - time_.now(); left > nanoseconds::zero()) {
    const nanoseconds jittered(
        std::uniform_int_distribution(pause_.count() / 2, pause_.count())(random_));
    time_.sleep(std::min(jittered, left));
    pause_ = std::min(2 * pause_, kLongestPause);
  } else {
    Progressed();
    return absl::UnavailableError(absl::StrCat("no node served the session within ",
                                               std::chrono::duration<double>(budget).count(),
                                               " s; the last failure: ", cause_));
  }

  absl::StatusOr<std::vector<Endpoint>> endpoints = network_.Endpoints();
  if (absl::IsUnavailable(endpoints.status())) {
    cause_ = std::string(endpoints.status().message());
    if (network_.options().on_retry)
      network_.options().on_retry(network_.options().target, endpoints.status());
    return absl::OkStatus();
  }
  if (!endpoints.ok()) {
    Progressed();
    return endpoints.status();
  }
  pass_ = *std::move(endpoints);
  std::ranges::shuffle(pass_, random_);
  std::ranges::stable_partition(pass_, [&](const Endpoint& e) { return e.address == demoted_; });
  return absl::OkStatus();
}

void Router::Failed(const absl::Status& cause) {
  cause_ = absl::StrCat(current_, ": ", cause.message());
  // A node that moved the session on (ABORTED) keeps its place. If all the sessions that reach
  // their maximum age avoided the node that they left, the load would swing between nodes.
  demoted_ = absl::IsAborted(cause) ? "" : current_;
  if (network_.options().on_retry) network_.options().on_retry(current_, cause);
}

void Router::Progressed() {
  pass_.clear();
  deadline_.reset();
  pause_ = {};
}

}  // namespace reticle::client
