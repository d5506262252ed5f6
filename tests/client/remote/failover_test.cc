// Plays tests/scenarios/failover.json.

#include "absl/strings/str_split.h"
#include "tests/client/failover_scenarios.h"
#include "tests/client/remote/scenario_player.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {
namespace {

using nlohmann::json;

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
  ScenarioPlayer player(scenario);
  for (const json& written : scenario.at("calls")) {
    const json call = written.is_string() ? json::array({written, "OK", ""}) : written;
    const std::vector<std::string> parts = absl::StrSplit(call[0].get<std::string>(), '*');
    for (int left = parts.size() > 1 ? std::stoi(parts[1]) : 1; left > 0; --left) {
      const ScenarioPlayer::Outcome outcome = player.Call(parts[0]);
      ASSERT_EQ(outcome.code, call[1].get<std::string>()) << call << ": " << outcome.message;
      EXPECT_THAT(outcome.message, testing::HasSubstr(call[2].get<std::string>()));
    }
  }
  const json found = player.Findings();
  for (const auto& [key, expected] : scenario.at("expect").items()) {
    EXPECT_TRUE(found.at(key) == expected)
        << key << " is " << found.at(key) << ", not " << expected;
  }
}

}  // namespace
}  // namespace reticle::test
