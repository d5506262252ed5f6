#include "tests/client/remote/scripted_network.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "absl/strings/str_cat.h"
#include "client/remote/edits.h"
#include "client/remote/failures.h"
#include "core/model/features.h"
#include "util/status_macros.h"

namespace reticle::test {
namespace {

using nlohmann::json;

constexpr int kTicksPerSecond = 64;
constexpr int kTimeoutSeconds = 10;
constexpr int kLocal = -1;
// At this speed, a scripted stack looks long enough to deal.
constexpr double kDealtSpeed = 1e-7;

using Lock = std::scoped_lock<std::recursive_mutex>;

class ScriptedLink final : public client::Link {
 public:
  // With no process, the connection is refused.
  ScriptedLink(ScriptedWorld& world, int address, ScriptedWorld::Process* process, json script,
               ScriptedWorld::Link* record)
      : world_(world),
        address_(address),
        process_(process),
        script_(std::move(script)),
        record_(record) {}

  ~ScriptedLink() override {
    const Lock lock(world_.mutex);
    const bool had_place = has_place_;
    LosePlace();
    const auto is_empty = [](const auto& at) { return at.second == 0; };
    if (had_place && std::ranges::all_of(world_.sessions, is_empty)) ++world_.places_given_up;
  }

  absl::StatusOr<Opened> Open(const OpenRequest& request) override {
    const Lock lock(world_.mutex);
    if (process_ == nullptr) return absl::UnavailableError("connection refused");
    if (world_.LoadOf(address_).free_places == 0) return absl::ResourceExhaustedError("no place");
    record_->numerics_asked = request.numerics_version;
    world_.tokens_renewed += script_.value("renews_token", false) ? 1 : 0;
    RETICLE_RETURN_IF_ERROR(Fault("open"));
    const uint32_t newest = script_.value("numerics", 1);
    if (request.numerics_version > newest) return absl::UnavailableError("no such numerics");
    std::vector<std::string> features = SupportedFeatures();
    std::erase(features, script_.value("lacks", ""));
    has_place_ = true;
    instance_ = process_->instance;
    ++world_.sessions[address_];
    return Opened{request.numerics_version != 0 ? request.numerics_version : newest,
                  {.limits = {.reticles_per_set = script_.value("reticles_per_set", 2),
                              .message_bytes = script_.value("message_bytes", 1 << 20),
                              .frames_in_flight = script_.value("frames_in_flight", 64)},
                   .features = features,
                   .instance = process_->instance,
                   .session_device_bytes = 1 << 30},
                  script_.value("part_bytes", 0),
                  world_.LoadOf(address_)};
  }

  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& pixels) override {
    // On a member's thread, this has the caller's thread load the set.
    if (std::vector<float> reticle(pixels.shape().pixels()); borrower_ != nullptr) {
      RETICLE_RETURN_IF_ERROR(pixels.Load(0, reticle));
    }
    const Lock lock(world_.mutex);
    RETICLE_RETURN_IF_ERROR(Fault("attach"));
    if (!script_.contains("refuse_set")) record_->sets.insert(request.set_id);
    return Attachment{request.set_id, Refusal("refuse_set")};
  }

  absl::Status Release(uint32_t set_id) override {
    const Lock lock(world_.mutex);
    if (record_->sets.erase(set_id) == 0) throw std::logic_error("the node lacks this set");
    return Fault("release");
  }

  absl::Status Send(const Frame& frame) override {
    if (script_.contains("blocks_ms")) Block(script_["blocks_ms"], [] { return false; }, true);
    const Lock lock(world_.mutex);
    if (HasEnded()) return absl::UnavailableError("it has ended");
    auto* scene = reinterpret_cast<std::byte*>(scene_.data());
    if (const auto* view = std::get_if<SceneView>(&frame.scene); view && address_ == kLocal) {
      std::copy_n(view->pixels, scene_.size(), view_.data());
    } else {
      client::Apply({kScriptedScene, PixelType::kUint8}, std::get<Edits>(frame.scene), scene);
      std::copy_n(scene, scene_.size(), view_.data());
    }
    if (!frame.has_result()) return absl::OkStatus();
    if (record_->frames == script_.value("throws_at", -1)) throw Thrown();
    if (!record_->sets.contains(frame.samples()->set_id)) {
      throw std::logic_error("the node lacks this set");
    }
    Answer& answer = answers_.emplace_back(Answer{frame.id, {}, Sums(frame)});
    held_.push_back(frame.id);
    if (record_->frames++ == 0) answer.status = Refusal("refuse_frame");
    if (script_.contains("refuse_frames")) answer.status = Refusal("refuse_frames");
    if (script_.contains("advises"))
      answer.advice = {world_.LoadOf(address_), script_["advises"] == "age"};
    world_.seconds += script_.value("frame_seconds", 0.0);
    if (script_.value("garble", "") == "id") ++answer.id;
    if (script_.value("garble", "") == "count") answer.radiances.push_back(0);
    if (!answer.status.ok()) answer.radiances.clear();
    record_->most_in_flight = std::max(record_->most_in_flight, static_cast<int>(answers_.size()));
    return absl::OkStatus();
  }

  absl::StatusOr<Answer> Receive() override {
    const Lock lock(world_.mutex);
    for (; withdrawn_ > 0; --withdrawn_) RETICLE_RETURN_IF_ERROR(NextAnswer().status());
    return NextAnswer();
  }

  bool CanReceive() override { return borrower_ == nullptr; }
  void WithdrawAll() override { withdrawn_ = answers_.size(); }
  void SetBorrower(Borrower* borrower) override { borrower_ = borrower; }

  Path path() const override {
    return script_.value("distant", false) ? Path{client::Seconds(0.04), 16} : Path{};
  }

  void AwaitAnswer(absl::FunctionRef<bool()> stop) override {
    if (!answers_.empty()) Block(script_.value("answers_in_ms", 0.1), stop, false);
  }

 private:
  // Only a member's thread waits, and in real time.
  void Block(double milliseconds, absl::FunctionRef<bool()> stop, bool can_be_interrupted) const {
    const auto end = client::Clock::now() + std::chrono::duration<double, std::milli>(milliseconds);
    while (borrower_ != nullptr && !stop() && client::Clock::now() < end) {
      if (can_be_interrupted) borrower_->waiter.on_wait("", {});
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

  void LosePlace() {
    if (std::exchange(has_place_, false)) --world_.sessions[address_];
  }

  absl::StatusOr<Answer> NextAnswer() {
    if (process_->instance != instance_) {  // It died under another link.
      LosePlace();
      return absl::UnavailableError("it has died");
    }
    if (poison_) {
      ++world_.kills[*poison_];
      Die();
      LosePlace();
      return absl::UnavailableError("poisoned");
    }
    if (answered_++ == script_.value("answers", -1) || (answers_.empty() && HasEnded())) {
      if (script_.value("dies", false)) Die();
      return Fault("then");
    }
    Answer answer = std::move(answers_.at(0));
    answers_.pop_front();
    held_.pop_front();
    return answer;
  }

  bool HasEnded() const { return record_->frames == script_.value("takes", -1); }

  void Die() {
    for (const uint64_t id : std::set(held_.begin(), held_.end())) ++world_.deaths_under[id];
    *process_ = {1000 + static_cast<uint64_t>(++world_.deaths),
                 world_.seconds + world_.scenario.value("restart_seconds", 0)};
  }

  // Each pixel is its row's weight plus its own column. A weight below 0 is poison.
  std::vector<double> Images(uint64_t id, const AdjointPart& adjoint) {
    std::vector<double> pixels;
    for (const double weight : adjoint.weights.numbers) {
      for (int x = 0; x < adjoint.region.width; ++x)
        pixels.push_back(weight + adjoint.region.left + x);
      if (weight < 0 && !poison_ && address_ != kLocal) poison_ = id;
    }
    if (address_ != kLocal && 8 * std::ssize(pixels) > script_.value("message_bytes", 1 << 20))
      throw std::logic_error("the node does not take this adjoint");
    return pixels;
  }

  std::vector<double> Sums(const Frame& frame) {
    if (frame.adjoint() != nullptr) return Images(frame.id, *frame.adjoint());
    Bytes pixels = view_;
    if (const SampledStack* stack = frame.stack()) {
      if (address_ != kLocal &&
          stack->scenes.pixels.size() > script_.value("message_bytes", 1 << 20)) {
        throw std::logic_error("the node does not take this stack");
      }
      pixels = stack->scenes.pixels.pieces().front();
    }
    std::vector<double> sums;
    for (; !pixels.empty(); pixels = pixels.subspan(scene_.size())) {
      const auto* first = reinterpret_cast<const uint8_t*>(pixels.data());
      sums.push_back(std::accumulate(first, first + scene_.size(), 0.0));
      if (first[scene_.size() - 1] != 0 && !poison_ && address_ != kLocal) poison_ = frame.id;
    }
    return sums;
  }

  // A fault ends the stream, and a refusal does not.
  absl::Status Fault(const char* key) {
    if (script_.contains(key)) LosePlace();
    return Refusal(key);
  }

  absl::Status Refusal(const char* key) const {
    if (!script_.contains(key)) return absl::OkStatus();
    const std::string code = script_[key];
    if (code == "THROW") throw Thrown();
    world_.seconds += script_.value("holds", 0);
    if (code != "SILENCE") return {CodeNamed(code), "scripted"};
    world_.seconds += kTimeoutSeconds;
    return client::SilenceError("scripted");
  }

  ScriptedWorld& world_;
  const int address_;
  ScriptedWorld::Process* const process_;
  const json script_;
  ScriptedWorld::Link* const record_;
  std::vector<uint8_t> scene_ = std::vector<uint8_t>(kScriptedScene.pixels());
  std::vector<std::byte> view_ = std::vector<std::byte>(scene_.size());  // The last frame's scene.
  Borrower* borrower_ = nullptr;
  uint64_t instance_ = 0;
  bool has_place_ = false;
  std::deque<Answer> answers_;
  std::deque<uint64_t> held_;       // The true ids of those answers.
  std::optional<uint64_t> poison_;  // The first poisonous frame that it took.
  int answered_ = 0;
  size_t withdrawn_ = 0;  // So many of the first answers are not wanted.
};

}  // namespace

absl::StatusCode CodeNamed(const std::string& name) {
  for (int number = 0; number <= static_cast<int>(absl::StatusCode::kUnauthenticated); ++number) {
    const auto code = static_cast<absl::StatusCode>(number);
    if (absl::StatusCodeToString(code) == name) return code;
  }
  throw std::runtime_error("there is no code " + name);
}

ScriptedWorld::ScriptedWorld(json script)
    : scenario(std::move(script)), addresses(scenario.value("nodes", 3)) {
  std::vector<double> up_at = scenario.value("down_until", std::vector<double>());
  up_at.resize(addresses.size());
  uint64_t instance = 0;
  for (size_t address = 0; address < addresses.size(); ++address) {
    for (int i = 0; i < scenario.value("behind_each", 1); ++i) {
      addresses[address].push_back({++instance, up_at[address]});
    }
  }
}

double ScriptedWorld::At(const char* key, int address, double otherwise) const {
  const auto values = scenario.value(key, std::vector<double>());
  return address >= 0 && address < std::ssize(values) ? values[address] : otherwise;
}

NodeLoad ScriptedWorld::LoadOf(int address) const {
  const int own = sessions.contains(address) ? sessions.at(address) : 0;
  const bool is_late = seconds >= scenario.value("loads_change_at", 1e9);
  const double speed =
      address == kLocal ? scenario["local"].value("speed", 1.0) : At("speeds", address, 1);
  return {.busy_sessions = own + At(is_late ? "later_busy" : "busy", address, 0),
          .speed = speed * (scenario.value("deals", false) ? kDealtSpeed : 1),
          .free_places = static_cast<int32_t>(At("places", address, 100)) - own};
}

client::Router ScriptedWorld::NewRouter(const client::Network& network) {
  using Seconds = std::chrono::duration<double>;
  const auto now = [this] {
    return std::chrono::steady_clock::time_point(
        std::chrono::round<std::chrono::nanoseconds>(Seconds(seconds.load())));
  };
  const auto sleep = [this](std::chrono::nanoseconds pause) {
    seconds += std::ceil(Seconds(pause).count() * kTicksPerSecond) / kTicksPerSecond;
  };
  const auto random = [state = scenario.value("seed", 1)]() mutable {
    state = (state * 75 + 74) % 65537;
    return state / 65537.0;
  };
  return client::Router(network, failures, {now, sleep}, random);
}

client::EndpointList ScriptedNetwork::Endpoints() const {
  const Lock lock(world_.mutex);
  if (world_.lookups++ < world_.scenario.value("failed_lookups", 0)) {
    return absl::UnavailableError("no name");
  }
  std::vector<client::Endpoint> endpoints(world_.addresses.size());
  for (size_t i = 0; i < endpoints.size(); ++i) endpoints[i].address = absl::StrCat(i);
  if (world_.scenario.contains("local")) endpoints.push_back({kEmbeddedAddress});
  return endpoints;
}

std::future<client::EndpointList> ScriptedNetwork::EndpointsLater() const {
  std::promise<client::EndpointList> endpoints;
  endpoints.set_value(Endpoints());
  return endpoints.get_future();
}

client::Inquiry ScriptedNetwork::Ask(const client::Endpoint& endpoint) const {
  return
      [this, address = std::stoi(endpoint.address)]() -> std::optional<absl::StatusOr<ServerInfo>> {
        const Lock lock(world_.mutex);
        if (world_.At("frozen", address, 0) != 0) return std::nullopt;
        for (const ScriptedWorld::Process& process : world_.addresses[address]) {
          if (process.up_at > world_.seconds) continue;
          return ServerInfo{.node = {.instance = process.instance}, .load = world_.LoadOf(address)};
        }
        return absl::UnavailableError("connection refused");
      };
}

absl::StatusOr<std::string> ScriptedNetwork::Credentials() const {
  const Lock lock(world_.mutex);
  return absl::StrCat(world_.tokens_renewed);
}

absl::StatusOr<std::unique_ptr<client::Link>> ScriptedNetwork::Connect(
    const client::Endpoint& endpoint, SessionStatus& /*status*/) const {
  const Lock lock(world_.mutex);
  world_.dialled += endpoint.is_local() ? "L" : endpoint.address;
  if (endpoint.is_local()) {
    return std::make_unique<ScriptedLink>(world_, kLocal, &world_.this_process,
                                          world_.scenario["local"], &world_.links.emplace_back());
  }
  const int address = std::stoi(endpoint.address);
  std::list<ScriptedWorld::Process>& processes = world_.addresses[address];
  const auto up = std::ranges::find_if(
      processes, [&](const auto& process) { return process.up_at <= world_.seconds; });
  if (up == processes.end()) {
    return std::make_unique<ScriptedLink>(world_, address, nullptr, json(), nullptr);
  }
  processes.splice(processes.end(), processes, up);

  const json& scenario = world_.scenario;
  const size_t made = world_.links.size();
  json script = scenario.value("every_link", json::object());
  script.update(scenario.contains("links") && made < scenario["links"].size()
                    ? scenario["links"][made]
                    : scenario.value("later_links", json::object()));
  if (address < scenario.value("small_nodes", 0)) script["refuse_set"] = "OUT_OF_RANGE";
  if (world_.At("frozen", address, 0) != 0) script["open"] = "SILENCE";
  script.update(scenario.value("links_to", json::object()).value(endpoint.address, json::object()));
  return std::make_unique<ScriptedLink>(world_, address, &processes.back(), std::move(script),
                                        &world_.links.emplace_back());
}

absl::Status ScriptedNetwork::CheckFitsMessage(const Frame& /*frame*/,
                                               const Limits& /*limits*/) const {
  return absl::OkStatus();
}

}  // namespace reticle::test
