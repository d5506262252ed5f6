#include "reticle/embedded.h"

#include <grpcpp/support/channel_arguments.h>

#include "client/pool.h"
#include "server/server.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

class EmbeddedPool final : public client::Pool {
 public:
  // There is no other node to try, and no network to be slow.
  EmbeddedPool() : Pool({.timeout = std::chrono::hours(1), .retry_budget = {}}) {}

  absl::Status Start(const EmbeddedOptions& options) {
    RETICLE_ASSIGN_OR_RETURN(
        chosen_, server::ChooseBackend({options.backend, options.device, options.threads}));
    RETICLE_ASSIGN_OR_RETURN(
        server_,
        server::Server::Start(*chosen_.backend, {.engine = {.limits = options.limits}}, observer_));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<client::Endpoint>> Endpoints() const override {
    return std::vector<client::Endpoint>{{kEmbeddedAddress}};
  }

  absl::StatusOr<std::shared_ptr<grpc::Channel>> Connect(
      const client::Endpoint& /*endpoint*/) const override {
    return server_->InProcessChannel(Arguments());
  }

 private:
  server::ChosenBackend chosen_;
  engine::Observer observer_;
  std::unique_ptr<server::Server> server_;
};

}  // namespace

absl::StatusOr<Client> StartEmbedded(const EmbeddedOptions& options) {
  auto pool = std::make_shared<EmbeddedPool>();
  RETICLE_RETURN_IF_ERROR(pool->Start(options));
  return Client(std::move(pool));
}

absl::StatusOr<Client> ConnectOrEmbed(const ClientOptions& options,
                                      const EmbeddedOptions& embedded) {
  if (options.WithEnvironment().target.empty()) return StartEmbedded(embedded);
  return Client(options);
}

}  // namespace reticle
