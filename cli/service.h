// Connects a command to a pool of nodes, or to an engine in this process.
#ifndef RETICLE_CLI_SERVICE_H_
#define RETICLE_CLI_SERVICE_H_

#include <string>

#include "reticle/embedded.h"

namespace reticle::cli {

struct ServiceOptions {
  ClientOptions client;
  EmbeddedOptions embedded;
};

// Calls ConnectOrEmbed, and reports each new kind of failure that is retried on standard error.
absl::StatusOr<Client> Connect(const ServiceOptions& options);

// Returns a command's outcome, less any advice about reticled's flags if there was no node.
absl::Status AsSeenFrom(const ServiceOptions& options, const absl::Status& status);

// Says where a session's frames ran, in a phrase such as "on 10.0.0.7:7420 (gpu-3, cuda, NVIDIA
// H100)", or "on 10.0.0.7:7420 (90 frames) and in this process (10 frames)".
std::string DescribeLocation(const SessionStatus& status);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_SERVICE_H_
