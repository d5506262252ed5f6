// The pool of a Client that is made from ClientOptions: nodes on a network. Its transports move
// from node to node as those fail.

#include "client/remote/failover.h"
#include "client/remote/grpc_network.h"
#include "client/session/pool.h"

namespace reticle::client {
namespace {

class RemotePool final : public Pool {
 public:
  explicit RemotePool(ClientOptions options)
      : network_(std::make_shared<GrpcNetwork>(std::move(options))) {}

  std::unique_ptr<Transport> NewTransport(SessionStatus& status) const override {
    return std::make_unique<Failover>(network_, Router(*network_), status);
  }

  absl::StatusOr<std::vector<Client::Report>> Survey() const override { return network_->Survey(); }

 private:
  const std::shared_ptr<const GrpcNetwork> network_;
};

}  // namespace
}  // namespace reticle::client

reticle::Client::Client(const ClientOptions& options)
    : pool_(std::make_shared<client::RemotePool>(options.WithEnvironment())) {}
