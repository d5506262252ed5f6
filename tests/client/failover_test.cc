// Plays tests/scenarios/failover.json, as the Python client's tests do too.

#include "client/grpc/failover.h"

#include <numeric>

#include "client/pool.h"
#include "tests/client/failover_scenarios.h"
#include "tests/client/scripted_network.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {
namespace {

using nlohmann::json;
using Clock = std::chrono::steady_clock;

// The real failover, on a scripted network and a clock that only its pauses move.
class ScriptedPool final : public client::Pool {
 public:
  ScriptedPool(std::shared_ptr<const ScriptedNetwork> network, Clock::time_point& now)
      : network_(std::move(network)),
        time_{[&now] { return now; }, [&now](std::chrono::nanoseconds pause) { now += pause; }} {}

  std::unique_ptr<client::Transport> NewTransport(SessionStatus& status) const override {
    return std::make_unique<client::Failover>(network_, client::Router(*network_, time_, 1),
                                              status);
  }
  absl::StatusOr<std::vector<Client::Report>> Survey() const override {
    return absl::UnimplementedError("no scenario surveys");
  }

 private:
  const std::shared_ptr<const ScriptedNetwork> network_;
  const client::Router::Time time_;
};

// Makes a scenario's calls, and checks every radiance that it gets.
class Player {
 public:
  Player(Client client, std::vector<std::string> required_features)
      : client_(std::move(client)), required_features_(std::move(required_features)) {}

  absl::Status Call(const std::string& name) {
    if (name == "open") {
      absl::StatusOr<Session> opened = client_.Open({.scene = kScriptedScene,
                                                     .type = PixelType::kUint8,
                                                     .required_features = required_features_});
      if (!opened.ok()) return opened.status();
      session_.emplace(*std::move(opened));
      return absl::OkStatus();
    }
    if (name == "attach") {
      const absl::StatusOr<SetId> set = session_->Attach(
          Must(ReticleSet::FromPixels(kScriptedScene, std::vector<float>(scene_.size(), 1))));
      if (set.ok()) sets_.push_back(*set);
      return set.status();
    }
    if (name == "release") {
      const SetId newest = sets_.back();
      sets_.pop_back();
      return session_->Release(newest);
    }
    if (name == "collect") {
      const double sum = uncollected_.front();
      uncollected_.pop_front();
      return Check(session_->Collect(), sum);
    }
    if (name == "stack") {
      std::vector<uint8_t> frames(10 * scene_.size());
      std::vector<double> sums(10);
      for (size_t i = 0; i < 10; ++i) sums[i] = frames[i * scene_.size() + 200] = 100 + i;
      const auto rows = session_->ProcessStack(frames, Samples::Spin(sets_.back(), 0, 1));
      EXPECT_EQ(rows.value_or(sums), sums);
      return rows.status();
    }
    const Rect changed{0, ++frames_ * 23 % kScriptedScene.width, 1, 1};
    scene_[changed.left] = frames_;
    const Scene scene = Scene(scene_).ChangedOnlyIn({&changed, 1});
    const Samples samples = Samples::Spin(sets_.back(), 0, 1);
    const double sum = std::accumulate(scene_.begin(), scene_.end(), 0.0);
    if (name == "process") return Check(session_->Process(scene, samples), sum);
    EXPECT_EQ(name, "submit");
    uncollected_.push_back(sum);
    return session_->Submit(scene, samples);
  }

  int64_t moves() const { return session_ ? session_->status().moves : 0; }

 private:
  static absl::Status Check(const absl::StatusOr<std::vector<double>>& radiances, double sum) {
    EXPECT_THAT(radiances.value_or(std::vector{sum}), testing::ElementsAre(sum));
    return radiances.status();
  }

  const Client client_;
  const std::vector<std::string> required_features_;
  std::optional<Session> session_;
  std::vector<SetId> sets_;
  std::vector<uint8_t> scene_ = std::vector<uint8_t>(kScriptedScene.pixels());
  uint8_t frames_ = 0;
  std::deque<double> uncollected_;
};

std::vector<std::string> ScenarioNames() {
  std::vector<std::string> names;
  for (const json& scenario : json::parse(kFailoverScenarios)) names.push_back(scenario.at("name"));
  return names;
}

class Failover : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, Failover, testing::ValuesIn(ScenarioNames()),
                         [](const auto& test) { return test.param; });

TEST_P(Failover, Scenario) {
  const json all = json::parse(kFailoverScenarios);
  const json& scenario = *std::find_if(
      all.begin(), all.end(), [&](const json& one) { return one.at("name") == GetParam(); });
  int retries = 0;
  Clock::time_point now;
  const auto network = std::make_shared<ScriptedNetwork>(
      ClientOptions{.retry_budget = std::chrono::seconds(scenario.value("retry_budget", 30)),
                    .on_retry = [&](const std::string&, const absl::Status&) { ++retries; }},
      scenario);
  Player player(Client(std::make_shared<ScriptedPool>(network, now)),
                scenario.value("required_features", std::vector<std::string>()));
  for (const json& call : scenario.at("calls")) {
    if (call.is_string()) {
      ASSERT_EQ(player.Call(call), absl::OkStatus()) << call;
    } else {
      ASSERT_TRUE(Fails(player.Call(call[0]), CodeNamed(call[1]), call[2])) << call;
    }
  }

  json found = {{"moves", player.moves()},
                {"retries", retries},
                {"sets", network->links().back().sets.size()},
                {"seconds", std::chrono::duration<double>(now.time_since_epoch()).count()},
                {"most_in_flight", 0}};
  for (const ScriptedNetwork::Record& link : network->links()) {
    found["frames"].push_back(link.frames);
    found["numerics_asked"].push_back(link.numerics_asked);
    found["most_in_flight"] = std::max(found["most_in_flight"].get<int>(), link.most_in_flight);
  }
  for (const auto& [key, value] : scenario.at("expect").items()) {
    const json& expected = value.is_object() ? value.at("cpp") : value;
    EXPECT_TRUE(found.at(key) == expected)
        << key << " is " << found.at(key) << ", not " << expected;
  }
}

}  // namespace
}  // namespace reticle::test
