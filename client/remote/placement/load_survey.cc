#include "client/remote/placement/load_survey.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "client/remote/failures.h"

namespace reticle::client {
namespace {

constexpr double kLeastGain = 1.15;
constexpr double kMostOtherSessions = 2.5;

// After the first reply, the others get this long, or twice the time that it took.
constexpr std::chrono::milliseconds kLeastPatience{50};

}  // namespace

double PresentShare(const NodeLoad& load) { return load.speed / std::max(load.busy_sessions, 1.0); }
double NewcomersShare(const NodeLoad& load) { return load.speed / (load.busy_sessions + 1); }

bool IsWorthMoving(double present_share, double new_share) {
  return new_share > kLeastGain * present_share;
}

bool IsCrowded(const NodeLoad& load) { return load.busy_sessions - 1 > kMostOtherSessions; }

LoadSurvey::LoadSurvey(const Network& network, RecentFailures& failures,
                       std::vector<Endpoint> endpoints, int most_asked, Clock::time_point now,
                       Clock::duration longest)
    : failures_(failures), started_(now), deadline_(now + longest) {
  for (Endpoint& endpoint : endpoints) {
    const bool is_asked = most_asked > 0 && !endpoint.is_local() &&
                          failures.AvoidedUntil(endpoint.address, now) == now;
    most_asked -= is_asked ? 1 : 0;
    inquiries_.push_back(is_asked ? network.Ask(endpoint) : nullptr);
    candidates_.push_back({std::move(endpoint)});
  }
}

bool LoadSurvey::Poll(Clock::time_point now) {
  for (size_t i = 0; i < candidates_.size(); ++i) {
    if (inquiries_[i] == nullptr) continue;
    const std::optional<absl::StatusOr<ServerInfo>> reply = inquiries_[i]();
    if (!reply && now < deadline_) continue;
    inquiries_[i] = nullptr;
    if (reply && reply->ok()) {
      candidates_[i].load = (*reply)->load;
      candidates_[i].instance = (*reply)->node.instance;
      deadline_ = std::min(deadline_,
                           now + std::max<Clock::duration>(kLeastPatience, 2 * (now - started_)));
    } else {
      candidates_[i].failure =
          reply ? reply->status() : SilenceError("it did not report its load in time");
      failures_.Add(candidates_[i].endpoint.address, candidates_[i].failure, now);
    }
  }
  return std::ranges::all_of(inquiries_, [](const Inquiry& one) { return one == nullptr; });
}

std::vector<Candidate> LoadSurvey::Ranked(Clock::time_point now,
                                          absl::FunctionRef<double()> crowding) && {
  // The least key is the best. The last part keeps equals in their order.
  std::vector<std::tuple<Clock::time_point, int, double, size_t>> keys;
  keys.reserve(candidates_.size());
  for (const Candidate& one : candidates_) {
    NodeLoad load = one.load.value_or(NodeLoad());
    if (one.load) load.busy_sessions *= crowding();
    const int kind = one.has_room() ? 0 : one.endpoint.is_local() ? 1 : one.load ? 3 : 2;
    keys.emplace_back(one.load ? now : failures_.AvoidedUntil(one.endpoint.address, now), kind,
                      -NewcomersShare(load), keys.size());
  }
  std::ranges::sort(keys);
  std::vector<Candidate> ranked;
  ranked.reserve(keys.size());
  for (const auto& key : keys) ranked.push_back(std::move(candidates_[std::get<size_t>(key)]));
  return ranked;
}

}  // namespace reticle::client
