#ifndef RETICLE_CLIENT_SESSION_POOL_H_
#define RETICLE_CLIENT_SESSION_POOL_H_

#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/session/transport.h"
#include "reticle/client.h"

namespace reticle::client {

// Where a Client's sessions are served: by nodes on a network, or by an engine in this process.
// Thread-safe.
class Pool {
 public:
  virtual ~Pool() = default;

  // The transport may outlive the pool. It keeps all of `status` but the timings up to date, and
  // must not outlive that.
  virtual std::unique_ptr<Transport> NewTransport(SessionStatus& status) const = 0;

  virtual absl::StatusOr<std::vector<Client::Report>> Survey() const = 0;
};

// The engine in this process, as the member `local:` of a pool of nodes. Thread-safe.
class LocalEngine {
 public:
  virtual ~LocalEngine() = default;

  // Each of these two starts the engine, if this process has not yet done so. The transport calls
  // `between_steps` where it would have called EmbeddedOptions::between_steps.
  virtual absl::StatusOr<std::unique_ptr<Transport>> NewTransport(
      SessionStatus& status, std::function<void()> between_steps) const = 0;
  virtual absl::StatusOr<ServerInfo> Info() const = 0;

  // Calls EmbeddedOptions::between_steps, if there is one.
  virtual void BetweenSteps() const = 0;
};

// The pool of the options' target. With no engine, a target that names `local:` is an error.
std::shared_ptr<const Pool> NewRemotePool(const ClientOptions& options,
                                          std::shared_ptr<const LocalEngine> engine);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_POOL_H_
