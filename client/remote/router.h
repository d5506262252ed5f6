#ifndef RETICLE_CLIENT_REMOTE_ROUTER_H_
#define RETICLE_CLIENT_REMOTE_ROUTER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/remote/network.h"

namespace reticle::client {

// Which node one session tries next, and when it gives up. It goes through the pool in shuffled
// passes, with a pause that grows between one pass and the next.
class Router {
 public:
  struct Time {
    std::function<std::chrono::steady_clock::time_point()> now;
    std::function<void(std::chrono::nanoseconds)> sleep;
  };
  // Gives numbers from 0 up to, but not including, 1.
  using Random = std::function<double()>;

  static Random SeededRandom(uint64_t seed);

  // The network must outlive it.
  explicit Router(const Network& network);
  Router(const Network& network, Time time, Random random);

  // Starts afresh, with a whole retry budget and no node struck off.
  void Renew();

  // May pause. Once the retry budget is spent it fails with the latest cause: as OUT_OF_RANGE if a
  // node has refused with that code, and otherwise as UNAVAILABLE.
  absl::StatusOr<Endpoint> Next();

  // The next three calls report on the node that Next last gave.

  // The node has opened the session.
  void Reached();
  // The node is tried last in the next pass, unless it only asked the session to move.
  void Failed(const absl::Status& cause);
  // The node is too small for the session, and is struck off the list.
  void Refused(const absl::Status& cause);
  // Whether every other address of the pool has been struck off.
  bool IsLastLeft() const;

 private:
  // The failures since the last renewal.
  struct Search {
    std::vector<Endpoint> pass;  // The nodes left to try in this pass, the next at the back.
    std::optional<std::chrono::steady_clock::time_point> deadline;
    std::chrono::nanoseconds pause{};
    bool stalled = false;
    int extensions = 0;
    std::string cause;

    std::set<std::string> struck_off;
    absl::Status refusal;
    std::string refuser;
  };

  absl::Status Refill();
  absl::Status GiveUp() const;
  // Whether the node that has just failed had been at work for long before that.
  bool WorkedLong(const absl::Status& cause) const;
  void Report(const std::string& address, const absl::Status& cause) const;

  const Network& network_;
  Time time_;
  Random random_;

  std::string current_;
  std::optional<std::chrono::steady_clock::time_point> reached_;
  std::string demoted_;
  Search search_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_ROUTER_H_
