#ifndef RETICLE_CLIENT_GRPC_GRPC_NETWORK_H_
#define RETICLE_CLIENT_GRPC_GRPC_NETWORK_H_

#include <memory>
#include <string>
#include <vector>

#include "client/grpc/network.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace reticle::client {

// The real network: name lookup, credentials and gRPC's channels.
class GrpcNetwork final : public Network {
 public:
  using Network::Network;

  absl::StatusOr<std::vector<Endpoint>> Endpoints() const override;
  absl::StatusOr<std::string> Authorization() const override;
  absl::StatusOr<std::unique_ptr<Transport>> Connect(const Endpoint& endpoint,
                                                     SessionStatus& status) const override;
  absl::Status CheckFitsMessage(const Frame& frame, const Limits& limits) const override;

  // Asks once, with no retry.
  absl::StatusOr<ServerInfo> GetServerInfo(const Endpoint& endpoint) const;

  // A channel that shares its connection with no other.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> NewChannel(const Endpoint& endpoint) const;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_GRPC_GRPC_NETWORK_H_
