// The HTTP endpoint that Prometheus scrapes, on cpp-httplib. prometheus-cpp has a server of its
// own, civetweb, but Debian builds that without IPv6, and elsewhere it takes no IPv4 on [::].
#ifndef RETICLE_SERVER_METRICS_ENDPOINT_H_
#define RETICLE_SERVER_METRICS_ENDPOINT_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace reticle::server {

// Destroying an endpoint closes its port and its connections, without waiting for any client.
struct MetricsEndpoint {
  std::string address;  // Has the real port, even if port 0 was asked for.
  std::vector<std::shared_ptr<void>> servers;
};

// Serves /metrics at every address that the host in `listen` has; [::] includes IPv4. No client can
// hold up another. `make_page` may be called on several threads at once.
absl::StatusOr<MetricsEndpoint> ServeMetrics(const std::string& listen,
                                             const std::function<std::string()>& make_page);

}  // namespace reticle::server

#endif  // RETICLE_SERVER_METRICS_ENDPOINT_H_
