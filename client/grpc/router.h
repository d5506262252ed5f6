#ifndef RETICLE_CLIENT_GRPC_ROUTER_H_
#define RETICLE_CLIENT_GRPC_ROUTER_H_

#include <chrono>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "client/grpc/network.h"

namespace reticle::client {

// Which node one session tries next, and when it gives up. It goes through the pool in shuffled
// passes, with a pause that grows between one pass and the next.
class Router {
 public:
  struct Time {
    std::function<std::chrono::steady_clock::time_point()> now;
    std::function<void(std::chrono::nanoseconds)> sleep;
  };

  // The network must outlive it.
  explicit Router(const Network& network, Time time = RealTime(),
                  uint64_t seed = std::random_device()());

  // May pause. UNAVAILABLE, with the latest cause, once the retry budget is spent; the call after
  // that starts afresh.
  absl::StatusOr<Endpoint> Next();

  // Records that the node which Next last gave has failed. That node is tried last in the next
  // pass, unless it only moved the session on.
  void Failed(const absl::Status& cause);

  // Whether a pass has been made to its end since the last progress.
  bool TriedAll() const { return deadline_ && pass_.empty(); }

  // The session got something done, which renews the budget.
  void Progressed();

 private:
  static Time RealTime();

  absl::Status Refill();

  const Network& network_;
  Time time_;
  std::mt19937_64 random_;

  std::vector<Endpoint> pass_;  // The nodes left to try in this pass, the next at the back.
  std::string current_;
  std::string demoted_;
  // These three describe the failures since the session last made progress.
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::chrono::nanoseconds pause_{};
  std::string cause_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_GRPC_ROUTER_H_
