// Plays seeded random scenarios.

#include <map>
#include <random>

#include "tests/client/remote/scenario_player.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {
namespace {

using nlohmann::json;

constexpr int kRandomScenarios = 2000;

class Dice {
 public:
  explicit Dice(int seed) : bits_(seed) {}

  int Below(size_t end) { return static_cast<int>(bits_() % end); }
  bool OneIn(int chances) { return Below(chances) == 0; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  std::mt19937 bits_;
};

// With `honest`, every node that is up opens a session, so the client can learn which have died.
json RandomLink(Dice& dice, bool honest) {
  const auto transient = [&] {
    return dice.Pick({"UNAVAILABLE", "UNAVAILABLE", "UNAVAILABLE", "SILENCE", "SILENCE", "INTERNAL",
                      "ABORTED", "RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED"});
  };
  const auto any_code = [&] {
    return dice.OneIn(6) ? dice.Pick({"UNAUTHENTICATED", "OUT_OF_RANGE", "FAILED_PRECONDITION"})
                         : transient();
  };
  json link;
  if (!honest && dice.OneIn(8)) link["lacks"] = "layers";
  link["message_bytes"] = dice.Pick({300, 700, 1000, 1 << 20});
  if (dice.OneIn(4)) link["part_bytes"] = dice.Pick({1, 600});
  if (dice.OneIn(4)) link["frames_in_flight"] = 1 + dice.Below(3);
  if (dice.OneIn(4)) link["renews_token"] = true;
  if (dice.OneIn(6)) link["holds"] = dice.Pick({1, 100});
  if (!honest && dice.OneIn(6)) link["open"] = any_code();
  if (dice.OneIn(12)) link["attach"] = dice.OneIn(3) ? "THROW" : any_code();
  if (dice.OneIn(4)) link["release"] = dice.OneIn(3) ? "THROW" : any_code();
  if (dice.OneIn(12)) {
    link["refuse_set"] = dice.Pick({"OUT_OF_RANGE", "RESOURCE_EXHAUSTED", "INVALID_ARGUMENT"});
  }
  if (dice.OneIn(12)) link["refuse_frame"] = "INVALID_ARGUMENT";
  if (dice.OneIn(16)) link["garble"] = dice.Pick({"id", "count"});
  if (dice.OneIn(12)) link["throws_at"] = dice.Below(4);
  if (dice.OneIn(16)) link["refuse_frames"] = "OUT_OF_RANGE";
  if (dice.OneIn(4)) link["advises"] = dice.Pick({"load", "age"});
  if (dice.OneIn(4)) link["frame_seconds"] = dice.Pick({0.001, 0.5});
  if (dice.OneIn(8)) link["answers_in_ms"] = dice.Pick({1, 15});
  if (dice.OneIn(16)) link["blocks_ms"] = 15;
  if (!dice.OneIn(4)) {
    link["answers"] = dice.Pick({0, 0, 0, 1, 2, 5});
    link["then"] = any_code();
    if (dice.OneIn(5)) link["takes"] = dice.Below(4);
    if (dice.OneIn(2)) link["dies"] = true;
  }
  return link;
}

json RandomScenario(Dice& dice, int seed, bool honest) {
  json scenario = {{"name", "seed " + std::to_string(seed)}, {"seed", seed}};
  const int nodes = 1 + dice.Below(4);
  scenario["nodes"] = nodes;
  scenario["behind_each"] = dice.Pick({1, 1, 1, 2, 4});
  scenario["retry_budget"] = dice.Pick({0, 1, 3, 3});
  scenario["restart_seconds"] = dice.Pick({0, 0, 1, 2, 1000});
  if (dice.OneIn(8)) scenario["small_nodes"] = dice.Below(nodes);
  if (dice.OneIn(8)) scenario["down_until"] = json::array({1 + dice.Below(3)});
  if (dice.OneIn(12)) scenario["failed_lookups"] = 1 + dice.Below(2);
  if (dice.OneIn(4)) scenario["retries_that_throw"] = json::array({1 + dice.Below(5)});
  if (dice.OneIn(2)) scenario["later_links"]["message_bytes"] = 300;
  for (int node = 0; node < nodes; ++node) {
    scenario["busy"].push_back(dice.Pick({0, 0, 1, 9}));
    scenario["later_busy"].push_back(dice.Pick({0, 9}));
    scenario["speeds"].push_back(dice.Pick({1, 1, 10}));
    scenario["places"].push_back(honest ? 100 : dice.Pick({1, 2, 100, 100}));
    scenario["frozen"].push_back(!honest && dice.OneIn(12) ? 1 : 0);
  }
  scenario["loads_change_at"] = dice.Pick({1, 1000});
  if (dice.OneIn(4)) {
    scenario["local"] = {{"speed", dice.Pick({1.0, 1e-9})},
                         {"frame_seconds", dice.Pick({0.0, 0.1})}};
    if (dice.OneIn(4)) scenario["local"]["refuse_set"] = "OUT_OF_RANGE";
  }
  scenario["deals"] = dice.OneIn(5);
  if (dice.OneIn(4)) scenario["every_link"]["distant"] = true;
  scenario["links"] = json::array();
  for (int links = dice.Below(9); links > 0; --links) {
    scenario["links"].push_back(RandomLink(dice, honest));
  }
  return scenario;
}

// One that makes sense now.
std::string RandomCall(Dice& dice, const ScenarioPlayer& player) {
  if (!player.is_open()) return "open";
  if (player.sets() == 0 || dice.OneIn(16)) return "attach";
  if (player.sets() > 1 && dice.OneIn(3)) return "release";
  if (player.sets() > 1 && dice.OneIn(3)) return "switch";
  if (player.uncollected() > 0 && dice.OneIn(4)) return "collect";
  if (dice.OneIn(12)) return "wait";
  std::string name =
      player.world().scenario["deals"] && dice.OneIn(2)
          ? dice.Pick({"stack", "long_stack"})
          : dice.Pick({"submit", "submit", "submit", "process", "process", "stack", "adjoint"});
  return dice.OneIn(12) ? name + "!" : name;
}

// Fills in the calls and the expectations. The player checks that each frame gets its own sum or an
// error, once and in order.
void PlayAtRandom(Dice& dice, bool honest, json& scenario, std::map<std::string, int>& outcomes) {
  ScenarioPlayer player(scenario);
  const auto call = [&](const std::string& name) {
    const std::string code = player.Call(name).code;
    ++outcomes[code];
    scenario["calls"].push_back(json::array({name, code, ""}));
  };
  for (int calls = 4 + dice.Below(9); calls > 0; --calls) call(RandomCall(dice, player));
  while (player.uncollected() > 0) call("collect");
  scenario["expect"] = player.Findings();
  outcomes["spread"] += scenario["deals"] && scenario["expect"]["frames_on"].size() > 1 ? 1 : 0;
  outcomes["local"] += scenario["expect"]["frames_on"].contains(kEmbeddedAddress) ? 1 : 0;
  if (!honest) return;

  const ScriptedWorld& world = player.world();
  for (const auto& [id, kills] : world.kills) EXPECT_LE(kills, 3) << "frame " << id;
  const auto lost = std::count_if(scenario["calls"].begin(), scenario["calls"].end(),
                                  [](const json& made) { return made[1] == "DATA_LOSS"; });
  // In a dealt stack a node may hold a part on one link, and die under another.
  if (scenario["deals"]) {
    EXPECT_TRUE(lost == 0 || world.deaths >= 3);
    return;
  }
  EXPECT_LE(lost, std::ranges::count_if(world.deaths_under,
                                        [](const auto& frame) { return frame.second >= 3; }));
}

TEST(RandomFaults, EveryFrameGetsOneAnswerInOrder) {
  std::map<std::string, int> outcomes;
  for (int seed = 1; seed <= kRandomScenarios; ++seed) {
    Dice dice(seed);
    const bool honest = dice.OneIn(2);
    json scenario = RandomScenario(dice, seed, honest);
    EXPECT_NO_THROW(PlayAtRandom(dice, honest, scenario, outcomes));
    ASSERT_FALSE(HasFailure()) << scenario;
  }
  for (const char* code : {"OK", "THROW", "DATA_LOSS", "UNAVAILABLE", "OUT_OF_RANGE",
                           "UNAUTHENTICATED", "spread", "local"}) {
    EXPECT_GT(outcomes[code], kRandomScenarios / 100) << "few calls end in " << code;
  }
}

}  // namespace
}  // namespace reticle::test
