// Reaching the service from a command.
#ifndef RETICLE_CLI_SERVICE_H_
#define RETICLE_CLI_SERVICE_H_

#include <string>

#include "reticle/embedded.h"

namespace reticle::cli {

struct ServiceOptions {
  ClientOptions client;
  EmbeddedOptions embedded;
};

// As ConnectOrEmbed, and tells standard error of each new kind of failure that is being retried.
absl::StatusOr<Client> Connect(const ServiceOptions& options);

// Such as "on 10.0.0.7:7420 (gpu-3, cuda, NVIDIA H100)".
std::string DescribeLocation(const SessionStatus& status);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_SERVICE_H_
