#ifndef RETICLE_CLIENT_REMOTE_PLACEMENT_ROUTER_H_
#define RETICLE_CLIENT_REMOTE_PLACEMENT_ROUTER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/remote/network.h"
#include "client/remote/placement/load_survey.h"

namespace reticle::client {

// Which member one session tries next, and when it gives up. It goes through the pool in passes,
// with a pause that grows between one pass and the next. The first pass is in order of load.
class Router {
 public:
  struct Time {
    std::function<std::chrono::steady_clock::time_point()> now;
    std::function<void(std::chrono::nanoseconds)> sleep;
  };
  // Gives numbers from 0 up to, but not including, 1.
  using Random = std::function<double()>;

  static constexpr int kNodesAsked = 4;

  static Random SeededRandom(uint64_t seed);

  // The network must outlive it.
  Router(const Network& network, std::shared_ptr<RecentFailures> failures);
  Router(const Network& network, std::shared_ptr<RecentFailures> failures, Time time,
         Random random);

  // Starts afresh, with a whole retry budget and no node struck off.
  void Renew();

  // May pause. Once the retry budget is spent it fails with the latest cause: as OUT_OF_RANGE if a
  // node has refused with that code, and otherwise as UNAVAILABLE.
  absl::StatusOr<Endpoint> Next();

  // What is left of the present pass, with the next at the back.
  const std::vector<Candidate>& rest_of_pass() const { return search_.pass; }

  // The session is now at this address, whether or not Next gave it.
  void Reached(const std::string& address);

  // The next three calls are about the node that Next last gave, or that was last reached.

  // The node is tried last for a while.
  void Failed(const absl::Status& cause);
  // The node is too small for the session, and is struck off the list.
  void Refused(const absl::Status& cause);
  // Whether every other address of the pool has been struck off.
  bool IsLastLeft() const;

  // The calls below are for moves that the session chooses to make.

  Clock::time_point now() const { return time_.now(); }
  // How many members the target had when it was last looked up, or 0.
  int64_t pool_size() const { return pool_size_; }
  bool HasJustFailed(const std::string& address) const;
  void Shuffle(std::vector<Endpoint>& endpoints);
  // Asks up to `most_asked` of the nodes, chosen at random. Poll the survey, and then give it to
  // Rank.
  LoadSurvey StartSurvey(std::vector<Endpoint> endpoints, int most_asked, Clock::duration longest);
  std::vector<Candidate> Rank(LoadSurvey survey);
  // Surveys the endpoints, waits for the replies, and ranks them.
  std::vector<Candidate> SurveyAndRank(std::vector<Endpoint> endpoints,
                                       int most_asked = kNodesAsked);
  // A member has not taken the session, which stays where it was.
  void CouldNotMove(const std::string& address, const absl::Status& cause);
  // Tells ClientOptions::on_retry, which may throw.
  void Report(const std::string& address, const absl::Status& cause) const;

 private:
  // The failures since the last renewal.
  struct Search {
    std::vector<Candidate> pass;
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

  const Network& network_;
  const std::shared_ptr<RecentFailures> failures_;
  Time time_;
  Random random_;

  std::string current_;
  std::optional<std::chrono::steady_clock::time_point> reached_;
  int64_t pool_size_ = 0;
  Search search_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_PLACEMENT_ROUTER_H_
