#include "reticle/set_check.h"

#include <algorithm>
#include <chrono>
#include <future>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/session/server_flags.h"
#include "core/model/limit_checks.h"
#include "util/in_background.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle {
namespace {

// A set of this size, as float32, is hashed in about the time that a survey takes.
constexpr int64_t kSmallSetBytes = 4 << 20;
constexpr std::chrono::milliseconds kSurveyPatience{250};

int64_t SessionBytes(const ServerInfo& info) { return info.node.session_device_bytes; }

// The name localhost has two addresses, and a node may listen on only one of them.
bool AreBothLoopback(absl::string_view a, absl::string_view b) {
  const auto leave_port = [](absl::string_view& address) {
    return absl::ConsumePrefix(&address, "127.0.0.1:") || absl::ConsumePrefix(&address, "[::1]:");
  };
  return leave_port(a) && leave_port(b) && a == b;
}

// Every node of the pool, or none if there may be others.
std::vector<ServerInfo> WholePool(const Client& client, uint64_t own_instance) {
  const absl::StatusOr<std::vector<Client::Report>> reports = client.Survey();
  if (!reports.ok()) return {};
  std::vector<ServerInfo> nodes;
  for (const Client::Report& report : *reports) {
    if (report.info.ok()) {
      nodes.push_back(*report.info);
    } else if (std::ranges::none_of(*reports, [&](const Client::Report& other) {
                 return other.info.ok() && AreBothLoopback(report.address, other.address);
               })) {
      return {};
    }
  }
  // If the survey missed the session's own node, a load balancer hides some.
  const auto is_own = [&](const ServerInfo& info) { return info.node.instance == own_instance; };
  if (std::ranges::none_of(nodes, is_own)) return {};
  return nodes;
}

class PoolFit {
 public:
  PoolFit(Client client, NodeInfo node, int64_t scene_bytes)
      : client_(std::move(client)), node_(std::move(node)), scene_bytes_(scene_bytes) {}

  absl::Status operator()(const SetSize& set) {
    RETICLE_RETURN_IF_ERROR(CheckSetShape(set.shape, set.count, node_.limits));
    const int64_t needed = set.least_bytes + scene_bytes_;
    if (SetShape{set.shape, set.count}.bytes() <= kSmallSetBytes ||
        needed <= node_.session_device_bytes) {
      return absl::OkStatus();
    }
    if (!pool_.valid()) StartSurvey();
    if (pool_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      return absl::OkStatus();
    }
    const std::vector<ServerInfo>& nodes = pool_.get();
    const auto has_room = [&](const ServerInfo& info) { return needed <= SessionBytes(info); };
    if (nodes.empty() || std::ranges::any_of(nodes, has_room)) return absl::OkStatus();
    const ServerInfo& largest = *std::ranges::max_element(nodes, {}, SessionBytes);
    const bool capped = SessionBytes(largest) < largest.device_memory.budget;
    return absl::OutOfRangeError(
        absl::StrCat("the set and the scene need at least ", ByteSize(needed),
                     " of the device memory, and the most that a session can have is ",
                     ByteSize(SessionBytes(largest)), " (reticled ",
                     capped ? "--max-tenant-memory" : "--device-memory", ")"));
  }

 private:
  void StartSurvey() {
    // A silent node keeps it for the client's whole timeout.
    pool_ = client::InBackground(
        [client = client_, instance = node_.instance] { return WholePool(client, instance); });
    pool_.wait_for(kSurveyPatience);
  }

  Client client_;
  NodeInfo node_;  // The session's.
  int64_t scene_bytes_;
  std::shared_future<std::vector<ServerInfo>> pool_;
};

}  // namespace

SetCheck FitsPool(const Client& client, const Session& session) {
  const SessionStatus& status = session.status();
  const SessionOptions& options = session.options();
  const bool in_place = status.address == kEmbeddedAddress;
  // A CPU in this process reads the scene where it lies.
  const bool holds_scene = !in_place || status.node.backend != "cpu";
  const int64_t scene_bytes =
      holds_scene ? options.scene.pixels() * PixelBytes(HeldType(options.type)) : 0;
  // Copies of the check share one survey.
  return [fit = std::make_shared<PoolFit>(client, status.node, scene_bytes),
          in_place](const SetSize& set) {
    return in_place ? WithoutServerFlags((*fit)(set)) : (*fit)(set);
  };
}

}  // namespace reticle
