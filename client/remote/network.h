#ifndef RETICLE_CLIENT_REMOTE_NETWORK_H_
#define RETICLE_CLIENT_REMOTE_NETWORK_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/remote/link.h"
#include "proto/address.h"
#include "reticle/client.h"

namespace reticle::client {

// One place to connect to.
struct Endpoint {
  std::string address;  // `numeric` as text, which names the node in reports and errors.
  Address numeric = {};
  Address named = {};  // What the target called it, which its certificate must bear.
};

// Where the nodes are, and how to reach one: all that failover knows of gRPC. Thread-safe.
class Network {
 public:
  explicit Network(ClientOptions options) : options_(std::move(options)) {}
  virtual ~Network() = default;

  const ClientOptions& options() const { return options_; }

  // Returns at least one. Names are looked up afresh. UNAVAILABLE means that there may be some
  // later.
  virtual absl::StatusOr<std::vector<Endpoint>> Endpoints() const = 0;

  // The token and the certificate that a connection made now would show, as one text to compare.
  virtual absl::StatusOr<std::string> Credentials() const = 0;

  // A link to one node, not yet opened. It adds what it sends to the byte counts in `status`, and
  // must not outlive that.
  virtual absl::StatusOr<std::unique_ptr<Link>> Connect(const Endpoint& endpoint,
                                                        SessionStatus& status) const = 0;

  // OUT_OF_RANGE if the samples and layers alone are too large for a message. Only pixels can be
  // split between messages.
  virtual absl::Status CheckFitsMessage(const Frame& frame, const Limits& limits) const = 0;

 private:
  const ClientOptions options_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_NETWORK_H_
