#ifndef RETICLE_CLIENT_REMOTE_NETWORK_H_
#define RETICLE_CLIENT_REMOTE_NETWORK_H_

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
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
  Address named = {};        // What the target called it, which its certificate must bear.
  absl::Status lookup = {};  // If it is an error, `address` is a name that did not resolve.

  // Whether it is the member `local:`, the engine in this process.
  bool is_local() const { return address == kEmbeddedAddress; }
};

using EndpointList = absl::StatusOr<std::vector<Endpoint>>;

// A question to a node about its load. Each call returns at once, with the reply if that has come.
using Inquiry = std::function<std::optional<absl::StatusOr<ServerInfo>>()>;

// Where the nodes are, and how to reach one: all that failover knows of gRPC. Thread-safe.
class Network {
 public:
  explicit Network(ClientOptions options) : options_(std::move(options)) {}
  virtual ~Network() = default;

  const ClientOptions& options() const { return options_; }

  // Returns at least one. Names are looked up afresh. UNAVAILABLE means that there may be some
  // later.
  virtual EndpointList Endpoints() const = 0;
  // The same, for a caller that cannot wait. The result may be dropped at any time.
  virtual std::future<EndpointList> EndpointsLater() const = 0;
  // Whether one of the endpoints is local. It is an error if the target is not well formed.
  virtual absl::StatusOr<bool> HasLocal() const = 0;

  // The endpoint must not be local. The reply lists no sessions.
  virtual Inquiry Ask(const Endpoint& endpoint) const = 0;

  // Calls EmbeddedOptions::between_steps, for a local member that is at work on another thread.
  virtual void BetweenSteps() const {}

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
