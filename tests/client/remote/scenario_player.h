#ifndef RETICLE_TESTS_CLIENT_REMOTE_SCENARIO_PLAYER_H_
#define RETICLE_TESTS_CLIENT_REMOTE_SCENARIO_PLAYER_H_

#include <cstdint>
#include <deque>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "reticle/client.h"
#include "tests/client/remote/scripted_network.h"

namespace reticle::test {

// Makes a scenario's calls on the real failover, and checks every radiance that it gets.
class ScenarioPlayer {
 public:
  struct Outcome {
    std::string code;  // The name of a status code, or THROW.
    std::string message;
  };

  explicit ScenarioPlayer(nlohmann::json scenario);

  Outcome Call(std::string name);

  bool is_open() const { return session_.has_value(); }
  size_t sets() const { return sets_.size(); }
  size_t uncollected() const { return uncollected_.size(); }
  const ScriptedWorld& world() const { return world_; }
  // A value for every key that a scenario may expect.
  nlohmann::json Findings() const;

 private:
  absl::Status Run(const std::string& name, bool poisonous);
  absl::Status RunStack(size_t count, bool poisonous);

  ScriptedWorld world_;
  int retries_ = 0;
  const Client client_;
  std::optional<Session> session_;
  std::vector<SetId> sets_;
  std::vector<uint8_t> scene_ = std::vector<uint8_t>(kScriptedScene.pixels());
  uint8_t frames_ = 0;
  std::deque<double> uncollected_;
};

}  // namespace reticle::test

#endif  // RETICLE_TESTS_CLIENT_REMOTE_SCENARIO_PLAYER_H_
