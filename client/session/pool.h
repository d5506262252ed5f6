#ifndef RETICLE_CLIENT_SESSION_POOL_H_
#define RETICLE_CLIENT_SESSION_POOL_H_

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

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_POOL_H_
