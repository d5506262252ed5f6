#include "client/remote/remote_pool.h"

#include "client/remote/failover.h"
#include "client/remote/grpc_network.h"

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

std::shared_ptr<const Pool> NewRemotePool(ClientOptions options) {
  return std::make_shared<RemotePool>(std::move(options));
}

}  // namespace reticle::client
