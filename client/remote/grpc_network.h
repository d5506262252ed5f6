// Reaches real nodes: looks up their names, reads the credentials, and opens connections.
#ifndef RETICLE_CLIENT_REMOTE_GRPC_NETWORK_H_
#define RETICLE_CLIENT_REMOTE_GRPC_NETWORK_H_

#include <memory>
#include <string>
#include <vector>

#include "client/remote/network.h"

namespace reticle::client {

class GrpcNetwork final : public Network {
 public:
  using Network::Network;

  absl::StatusOr<std::vector<Endpoint>> Endpoints() const override;
  absl::StatusOr<std::string> Credentials() const override;
  absl::StatusOr<std::unique_ptr<Link>> Connect(const Endpoint& endpoint,
                                                SessionStatus& status) const override;
  absl::Status CheckFitsMessage(const Frame& frame, const Limits& limits) const override;

  // Asks every address of the target at once, with no retry.
  absl::StatusOr<std::vector<Client::Report>> Survey() const;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_GRPC_NETWORK_H_
