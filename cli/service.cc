#include "cli/service.h"

#include <iostream>
#include <memory>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/session/server_flags.h"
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
    const absl::Status shown = address == kEmbeddedAddress ? WithoutServerFlags(cause) : cause;
    std::cerr << absl::StrCat("reticle: trying again after ", address, ": ", shown.message(), "\n");
  };
  return ConnectOrEmbed(client, options.embedded);
}

absl::Status AsSeenFrom(const ServiceOptions& options, const absl::Status& status) {
  const std::string target = options.client.WithEnvironment().target;
  return target.empty() || target == "local:" ? WithoutServerFlags(status) : status;
}

std::string DescribeLocation(const SessionStatus& status) {
  if (status.frames_on.size() > (status.frames_on.contains(status.address) ? 1 : 0)) {
    std::vector<std::string> places;
    places.reserve(status.frames_on.size());
    for (const auto& [address, frames] : status.frames_on) {
      places.push_back(absl::StrCat(address == kEmbeddedAddress ? "in " : "on ", address, " (",
                                    frames, frames == 1 ? " frame)" : " frames)"));
    }
    const std::string last = places.back();
    places.pop_back();
    return places.empty() ? last : absl::StrCat(absl::StrJoin(places, ", "), " and ", last);
  }
  const NodeInfo& node = status.node;
  if (status.address == kEmbeddedAddress) {
    return absl::StrCat("in this process (", node.backend, ", ", node.device, ")");
  }
  return absl::StrCat("on ", status.address, " (", node.name, ", ", node.backend, ", ", node.device,
                      ")");
}

}  // namespace reticle::cli
