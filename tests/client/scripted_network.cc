#include "tests/client/scripted_network.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "client/grpc/edits.h"
#include "util/status_macros.h"

namespace reticle::test {
namespace {

using nlohmann::json;

class ScriptedTransport final : public client::Transport {
 public:
  ScriptedTransport(json script, ScriptedNetwork::Record& record)
      : script_(std::move(script)), record_(record) {}

  absl::StatusOr<Opened> Open(const OpenRequest& request) override {
    record_.numerics_asked = request.numerics_version;
    RETICLE_RETURN_IF_ERROR(Fault("open"));
    const uint32_t newest = script_.value("numerics", 1);
    if (request.numerics_version > newest) return absl::UnavailableError("no such numerics");
    return Opened{request.numerics_version != 0 ? request.numerics_version : newest,
                  {.limits = {.message_bytes = script_.value("message_bytes", 1 << 20),
                              .frames_in_flight = script_.value("frames_in_flight", 64)},
                   .features = script_.value("features", std::vector<std::string>())}};
  }

  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& /*pixels*/) override {
    RETICLE_RETURN_IF_ERROR(Fault("attach"));
    if (!script_.contains("refuse_set")) record_.sets.insert(request.set_id);
    return Attachment{request.set_id, Fault("refuse_set")};
  }

  absl::Status Release(uint32_t set_id) override {
    record_.sets.erase(set_id);
    return Fault("release");
  }

  absl::Status Send(const Frame& frame, Wait /*wait*/) override {
    if (record_.frames == script_.value("takes", -1)) return absl::UnavailableError("it has ended");
    if (const auto* edits = std::get_if<Edits>(&frame.scene)) {
      client::Apply({kScriptedScene, 1}, *edits, reinterpret_cast<std::byte*>(scene_.data()));
    }
    if (!frame.samples) return absl::OkStatus();
    Answer& answer = answers_.emplace_back(Answer{frame.id});
    if (record_.frames++ == 0) answer.status = Fault("refuse_frame");
    if (!record_.sets.contains(frame.samples->set_id))
      answer.status = absl::NotFoundError("no set");
    if (answer.status.ok()) answer.radiances = Sums(frame);
    if (script_.value("garble", "") == "id") ++answer.id;
    if (script_.value("garble", "") == "count") answer.radiances.push_back(0);
    record_.most_in_flight = std::max(record_.most_in_flight, static_cast<int>(answers_.size()));
    return absl::OkStatus();
  }

  absl::StatusOr<Answer> Receive() override {
    if (answered_++ == script_.value("answers", -1)) return Fault("then");
    Answer answer = std::move(answers_.at(0));
    answers_.pop_front();
    return answer;
  }

 private:
  std::vector<double> Sums(const Frame& frame) const {
    const auto* stack = std::get_if<StackPixels>(&frame.scene);
    if (stack == nullptr) return {std::accumulate(scene_.begin(), scene_.end(), 0.0)};
    if (!script_.contains("features") ||
        stack->pixels.size() > script_.value("message_bytes", 1 << 20)) {
      throw std::runtime_error("the node does not take this stack");
    }
    std::vector<double> sums(stack->frames);
    for (size_t i = 0; const std::byte pixel : stack->pixels.pieces().front())
      sums[i++ / scene_.size()] += static_cast<int>(pixel);
    return sums;
  }

  absl::Status Fault(const char* key) const {
    if (!script_.contains(key)) return absl::OkStatus();
    return {CodeNamed(script_[key]), "scripted"};
  }

  const json script_;
  ScriptedNetwork::Record& record_;
  std::vector<uint8_t> scene_ = std::vector<uint8_t>(kScriptedScene.pixels());
  std::deque<Answer> answers_;
  int answered_ = 0;
};

}  // namespace

absl::StatusCode CodeNamed(const std::string& name) {
  for (int number = 0; number <= static_cast<int>(absl::StatusCode::kUnauthenticated); ++number) {
    const auto code = static_cast<absl::StatusCode>(number);
    if (absl::StatusCodeToString(code) == name) return code;
  }
  throw std::runtime_error("there is no code " + name);
}

absl::StatusOr<std::vector<client::Endpoint>> ScriptedNetwork::Endpoints() const {
  if (lookups_++ < scenario_.value("failed_lookups", 0)) return absl::UnavailableError("no name");
  std::vector<client::Endpoint> endpoints;
  for (int i = 0; i < scenario_.value("nodes", 3); ++i)
    endpoints.push_back({absl::StrCat("node", i)});
  return endpoints;
}

absl::StatusOr<std::unique_ptr<client::Transport>> ScriptedNetwork::Connect(
    const client::Endpoint& /*endpoint*/, SessionStatus& /*status*/) const {
  const json listed = scenario_.value("links", json::array());
  const json script = links_.size() < listed.size()
                          ? listed[links_.size()]
                          : scenario_.value("later_links", json::object());
  return std::make_unique<ScriptedTransport>(script, links_.emplace_back());
}

absl::Status ScriptedNetwork::CheckFitsMessage(const SampleList& /*samples*/,
                                               const Limits& /*limits*/) const {
  return absl::OkStatus();
}

}  // namespace reticle::test
