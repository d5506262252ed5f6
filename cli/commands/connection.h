#ifndef RETICLE_CLI_COMMANDS_CONNECTION_H_
#define RETICLE_CLI_COMMANDS_CONNECTION_H_

#include <optional>
#include <utility>

#include "cli/service.h"
#include "util/status_macros.h"

namespace reticle::cli {

// A command's session. It is opened as late as it can be, so that bad input is reported before any
// wait for a server.
class Connection {
 public:
  Connection(const ServiceOptions& service, SessionOptions options)
      : service_(service), options_(std::move(options)) {}

  // Only the first call does anything.
  absl::Status Open() {
    if (client_ || !failure_.ok()) return failure_;
    return failure_ = [&]() -> absl::Status {
      RETICLE_ASSIGN_OR_RETURN(client_, Connect(service_));
      RETICLE_ASSIGN_OR_RETURN(session_, client_->Open(options_));
      return absl::OkStatus();
    }();
  }
  const absl::Status& failure() const { return failure_; }

  // These need it to be open.
  const Client& client() const { return *client_; }
  Session& session() { return *session_; }
  const Limits& limits() const { return session_->status().node.limits; }

 private:
  const ServiceOptions& service_;
  const SessionOptions options_;
  absl::Status failure_;
  std::optional<Client> client_;
  std::optional<Session> session_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_CONNECTION_H_
