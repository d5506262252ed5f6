#include "engine/resources.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <random>

#include "absl/strings/str_cat.h"
#include "core/model/features.h"
#include "core/model/limit_checks.h"
#include "util/host.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::engine {
namespace {

// Shortcuts may take one part in this many of the host's budget, which leaves the rest to sessions.
constexpr int64_t kBudgetPerShortcuts = 8;

// Each back end sizes its batches by its device's speed, and the CPU's have this much for each
// core.
constexpr double kBatchWorkPerCore = 4 << 20;

std::string HostName() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

Options WithBudgets(Options options, const Backend& backend) {
  const int64_t host = HostMemoryBytes();
  if (options.host_bytes == 0) options.host_bytes = host / 10 * 4;
  if (options.device_bytes == 0) {
    const std::optional<int64_t> free = backend.FreeBytes();
    options.device_bytes = free ? *free / 10 * 9 : host / 2;
  }
  return options;
}

NodeInfo DescribeNode(const Options& options, const BackendInfo& backend) {
  std::random_device entropy;
  const int64_t tenant_bytes =
      options.tenant_device_bytes > 0 ? options.tenant_device_bytes : options.device_bytes;
  return {.name = HostName(),
          .version = RETICLE_VERSION,
          .backend = backend.name,
          .device = backend.device,
          .limits = options.limits,
          .features = SupportedFeatures(),
          .instance = std::uniform_int_distribution<uint64_t>(1)(entropy),
          .session_device_bytes = std::min(options.device_bytes, tenant_bytes)};
}

}  // namespace

Resources::Resources(Backend& backend, Options options, Observer& observer)
    : backend_(backend),
      observer_(observer),
      options_(WithBudgets(std::move(options), backend)),
      node_(DescribeNode(options_, backend.info())),
      sessions_({.name = "places for sessions",
                 .in_bytes = false,
                 .capacity = options_.limits.sessions,
                 .flag = "--max-sessions",
                 .tenant_capacity = options_.tenant_sessions,
                 .tenant_flag = "--max-tenant-sessions"}),
      host_memory_(
          {.name = "host memory", .capacity = options_.host_bytes, .flag = "--host-memory"}),
      shortcut_share_({.capacity = options_.host_bytes / kBudgetPerShortcuts}),
      store_(backend, options_, observer) {}

absl::StatusOr<Budget::Reservation> Resources::Admit(const std::string& tenant) {
  RETICLE_RETURN_IF_ERROR(CheckDevice());
  return sessions_.Reserve(tenant, 1, "the session");
}

NodeLoad Resources::Load(const std::string& tenant) const {
  return {.speed = static_cast<double>(backend_.info().batch_work) / kBatchWorkPerCore,
          .free_places = static_cast<int32_t>(sessions_.Room(tenant))};
}

absl::StatusOr<Opened> Resources::CheckOpen(const OpenRequest& request) const {
  constexpr size_t kMaxLabelBytes = 256;
  RETICLE_RETURN_IF_ERROR(CheckSceneShape(request.scene, options_.limits));
  if (request.label.size() > kMaxLabelBytes) {
    return absl::OutOfRangeError(absl::StrCat(
        request.label.size(), " bytes in a label exceed the limit of ", kMaxLabelBytes));
  }
  const std::vector<uint32_t>& versions = options_.numerics_versions;
  const uint32_t asked = request.numerics_version != 0 ? request.numerics_version : versions.back();
  if (std::ranges::find(versions, asked) == versions.end()) {
    return absl::UnavailableError(absl::StrCat("this node has no numerics version ", asked,
                                               "; its newest is ", versions.back()));
  }
  RETICLE_RETURN_IF_ERROR(CheckFeatures(request.required_features, node_.features));
  return Opened{.numerics_version = asked, .node = node_, .load = Load("")};
}

absl::Status Resources::CheckRoomBeside(int64_t held, int64_t bytes,
                                        absl::string_view purpose) const {
  const int64_t most = node_.session_device_bytes;
  const int64_t footprint = backend_.Footprint(bytes);
  if (footprint > most || held + footprint <= most) return absl::OkStatus();
  const bool tenants_cap = most < options_.device_bytes;
  return absl::OutOfRangeError(absl::StrCat(
      purpose, " needs ", ByteSize(footprint), " of the device memory, beside ", ByteSize(held),
      " for this session's scene and other sets, and ", tenants_cap ? "this tenant" : "this node",
      " has ", ByteSize(most), " in all (reticled ",
      tenants_cap ? "--max-tenant-memory" : "--device-memory", ")"));
}

void Resources::FailDevice(const absl::Status& cause) {
  {
    const MutexLock lock(mutex_);
    if (!device_status_.ok()) return;
    device_status_ =
        absl::UnavailableError(absl::StrCat("the device has failed: ", cause.message()));
  }
  observer_.DeviceFailed(cause);
}

absl::Status Resources::FailDeviceIfBroken(absl::Status status) {
  if (!absl::IsInternal(status)) return status;
  FailDevice(status);
  return CheckDevice();
}

absl::Status Resources::CheckDevice() const {
  const MutexLock lock(mutex_);
  return device_status_;
}

ServerInfo Resources::Info(const std::string& tenant) const {
  return {.node = node_,
          .numerics_versions = options_.numerics_versions,
          .session_count = static_cast<int32_t>(sessions_.used()),
          .device_memory = {store_.budget().used(), store_.budget().capacity()},
          .host_memory = {host_memory_.used(), host_memory_.capacity()},
          .tenant = tenant,
          .load = Load(tenant)};
}

}  // namespace reticle::engine
