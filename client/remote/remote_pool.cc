// The pool of a Client that is made from ClientOptions: nodes on a network. Its transports move
// from node to node as those fail.

#include "client/remote/grpc_network.h"
#include "client/remote/pool_transport.h"
#include "client/session/pool.h"

namespace reticle::client {
namespace {

class RemotePool final : public Pool {
 public:
  RemotePool(ClientOptions options, std::shared_ptr<const LocalEngine> engine)
      : network_(std::make_shared<GrpcNetwork>(std::move(options), std::move(engine))) {}

  std::unique_ptr<Transport> NewTransport(SessionStatus& status) const override {
    return std::make_unique<PoolTransport>(network_, Router(*network_, failures_), status);
  }

  absl::StatusOr<std::vector<Client::Report>> Survey() const override { return network_->Survey(); }

 private:
  const std::shared_ptr<const GrpcNetwork> network_;
  const std::shared_ptr<RecentFailures> failures_ = std::make_shared<RecentFailures>();
};

}  // namespace

std::shared_ptr<const Pool> NewRemotePool(const ClientOptions& options,
                                          std::shared_ptr<const LocalEngine> engine) {
  return std::make_shared<RemotePool>(options.WithEnvironment(), std::move(engine));
}

}  // namespace reticle::client

reticle::Client::Client(const ClientOptions& options)
    : pool_(client::NewRemotePool(options, nullptr)) {}
