#include "tests/client/remote/scenario_player.h"

#include <numeric>
#include <set>

#include "client/remote/pool_transport.h"
#include "client/session/pool.h"
#include "tests/support/status_matchers.h"
#include "util/status_macros.h"

namespace reticle::test {
namespace {

using nlohmann::json;

class ScriptedPool final : public client::Pool {
 public:
  ScriptedPool(ScriptedWorld& world, int& retries) : world_(world) {
    const auto on_retry = [&](const std::string& /*address*/, const absl::Status& /*cause*/) {
      if (world.scenario.value("retries_that_throw", std::set<int>()).contains(++retries)) {
        throw Thrown();
      }
    };
    const std::chrono::seconds budget(world.scenario.value("retry_budget", 30));
    network_ = std::make_shared<ScriptedNetwork>(
        ClientOptions{.retry_budget = budget, .on_retry = on_retry}, world);
  }

  std::unique_ptr<client::Transport> NewTransport(SessionStatus& status) const override {
    return std::make_unique<client::PoolTransport>(network_, world_.NewRouter(*network_), status);
  }

  absl::StatusOr<std::vector<Client::Report>> Survey() const override {
    return absl::UnimplementedError("no scenario surveys");
  }

 private:
  ScriptedWorld& world_;
  std::shared_ptr<const ScriptedNetwork> network_;
};

absl::Status CheckSums(const absl::StatusOr<std::vector<double>>& radiances,
                       const std::vector<double>& sums) {
  EXPECT_EQ(radiances.value_or(sums), sums);
  return radiances.status();
}

}  // namespace

ScenarioPlayer::ScenarioPlayer(nlohmann::json scenario)
    : world_(std::move(scenario)), client_(std::make_shared<ScriptedPool>(world_, retries_)) {}

ScenarioPlayer::Outcome ScenarioPlayer::Call(std::string name) {
  const bool poisonous = name.ends_with('!');
  if (poisonous) name.pop_back();
  Outcome outcome{"THROW", ""};
  try {
    const absl::Status status = Run(name, poisonous);
    outcome = {absl::StatusCodeToString(status.code()), std::string(status.message())};
  } catch (const Thrown& thrown) {
    outcome.message = thrown.what();
  }
  EXPECT_EQ(session_ ? session_->uncollected() : 0, std::ssize(uncollected_));
  return outcome;
}

absl::Status ScenarioPlayer::Run(const std::string& name, bool poisonous) {
  if (name == "open") {
    sets_.clear();
    RETICLE_ASSIGN_OR_RETURN(session_,
                             client_.Open({.scene = kScriptedScene, .type = PixelType::kUint8}));
    return absl::OkStatus();
  }
  if (name == "wait") {
    world_.seconds += 1;
    return absl::OkStatus();
  }
  Session& session = session_.value();  // NOLINT(bugprone-unchecked-optional-access)
  if (name == "attach") {
    const std::vector<float> ones(2 * scene_.size(), 1);
    RETICLE_ASSIGN_OR_RETURN(const SetId set,
                             session.Attach(Must(ReticleSet::FromPixels(kScriptedScene, ones))));
    sets_.push_back(set);
    return absl::OkStatus();
  }
  if (name == "release") {
    RETICLE_RETURN_IF_ERROR(session.Release(sets_.back()));
    sets_.pop_back();
    return absl::OkStatus();
  }
  if (name == "switch") {
    std::swap(sets_.front(), sets_.back());
    return absl::OkStatus();
  }
  if (name == "collect") {
    absl::Status status = CheckSums(session.Collect(), {uncollected_.at(0)});
    uncollected_.pop_front();
    return status;
  }
  if (name == "stack") return RunStack(10, poisonous);
  if (name == "long_stack") return RunStack(40, poisonous);
  if (name == "adjoint") {
    const std::vector<double> weights = {1000, 2000, 3000, poisonous ? -1.0 : 4000};
    std::vector<double> images;
    for (const double weight : weights) {
      for (int x = 0; x < kScriptedScene.width; ++x) images.push_back(weight + x);
    }
    return CheckSums(session.Adjoint(weights, Samples::Spin(sets_.back(), 0, 1)), images);
  }

  const int32_t last = kScriptedScene.width - 1;
  const Rect changed[] = {{0, ++frames_ * 23 % last, 1, 1}, {0, last, 1, 1}};
  scene_[changed[0].left] = frames_;
  scene_[last] = poisonous ? 1 : 0;
  const Scene scene = Scene(scene_).ChangedOnlyIn(changed);
  const Samples samples = Samples::Spin(sets_.back(), 0, 1);
  const double sum = std::accumulate(scene_.begin(), scene_.end(), 0.0);
  if (name == "process") return CheckSums(session.Process(scene, samples), {sum});
  EXPECT_EQ(name, "submit");
  RETICLE_RETURN_IF_ERROR(session.Submit(scene, samples));
  uncollected_.push_back(sum);
  return absl::OkStatus();
}

absl::Status ScenarioPlayer::RunStack(size_t count, bool poisonous) {
  std::vector<uint8_t> frames(count * scene_.size());
  std::vector<double> sums(count);
  for (size_t i = 0; i < count; ++i) {
    const std::span frame = std::span(frames).subspan(i * scene_.size(), scene_.size());
    frame[200] = 100 + i;
    frame.back() = poisonous && i >= count - 6 ? 1 : 0;
    sums[i] = frame[200] + frame.back();
  }
  Session& session = session_.value();  // NOLINT(bugprone-unchecked-optional-access)
  return CheckSums(session.ProcessStack(frames, Samples::Spin(sets_.back(), 0, 1)), sums);
}

nlohmann::json ScenarioPlayer::Findings() const {
  std::vector<int> frames;
  std::vector<uint32_t> numerics_asked;
  std::vector<int> in_flight;
  for (const ScriptedWorld::Link& link : world_.links) {
    frames.push_back(link.frames);
    numerics_asked.push_back(link.numerics_asked);
    in_flight.push_back(link.most_in_flight);
  }
  return {{"frames", frames},
          {"most_in_flight", in_flight},
          {"numerics_asked", numerics_asked},
          {"moves", session_ ? session_->status().moves : 0},
          {"retries", retries_},
          {"sets", world_.links.empty() ? 0 : world_.links.back().sets.size()},
          {"seconds", world_.seconds.load()},
          {"address", session_ ? session_->status().address : ""},
          {"frames_on", session_ ? json(session_->status().frames_on) : json()},
          {"places_given_up", world_.places_given_up},
          {"dialled", world_.dialled},
          {"deaths", world_.deaths}};
}

}  // namespace reticle::test
