// Opens a command's session, and attaches sets to it.
#ifndef RETICLE_CLI_COMMANDS_CONNECTION_H_
#define RETICLE_CLI_COMMANDS_CONNECTION_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "cli/service.h"
#include "reticle/reticle_set.h"

namespace reticle::cli {

// Makes a set under `check`. The set calls `on_read` for each image that it loads.
using OnRead = std::function<void(int32_t index)>;
using MakeSet =
    absl::FunctionRef<absl::StatusOr<ReticleSet>(const SetCheck& check, const OnRead& on_read)>;

// The session is opened as late as possible, so that bad input is reported before any wait.
class Connection {
 public:
  Connection(const ServiceOptions& service, SessionOptions options)
      : service_(service), options_(std::move(options)) {}

  // Only the first call connects. Later calls return the same status.
  absl::Status Open();
  const absl::Status& failure() const { return failure_; }

  // Open must have succeeded before any of the methods below is called.

  Session& session() { return *session_; }
  const Limits& limits() const { return session_->status().node.limits; }

  // Attaches a set of `count` images, or a template if there is a recipe, and shows the progress in
  // `unit`. A set that the pool could never take is refused as soon as that is certain.
  absl::StatusOr<SetId> Attach(MakeSet make, int32_t count, const char* unit,
                               const std::optional<Recipe>& recipe = {});

 private:
  const ServiceOptions& service_;
  const SessionOptions options_;
  absl::Status failure_;
  std::optional<Client> client_;
  std::optional<Session> session_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_CONNECTION_H_
