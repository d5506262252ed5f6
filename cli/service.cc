#include "cli/service.h"

#include <iostream>
#include <memory>
#include <set>

#include "absl/strings/str_cat.h"
#include "util/mutex.h"

namespace reticle::cli {

absl::StatusOr<Client> Connect(const ServiceOptions& options) {
  struct Told {
    Mutex mutex;
    std::set<std::pair<std::string, absl::StatusCode>> failures ABSL_GUARDED_BY(mutex);
  };
  ClientOptions client = options.client;
  client.on_retry = [told = std::make_shared<Told>()](const std::string& address,
                                                      const absl::Status& cause) {
    const MutexLock lock(told->mutex);
    if (absl::IsAborted(cause) || !told->failures.emplace(address, cause.code()).second) return;
    std::cerr << absl::StrCat("reticle: trying again after ", address, ": ", cause.message(), "\n");
  };
  return ConnectOrEmbed(client, options.embedded);
}

std::string DescribeLocation(const SessionStatus& status) {
  const NodeInfo& node = status.node;
  if (status.address == kEmbeddedAddress) {
    return absl::StrCat("in this process (", node.backend, ", ", node.device, ")");
  }
  return absl::StrCat("on ", status.address, " (", node.name, ", ", node.backend, ", ", node.device,
                      ")");
}

}  // namespace reticle::cli
