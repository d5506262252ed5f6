// Runs the session suite through a real server on loopback.

#include "backends/choose.h"
#include "server/server.h"
#include "tests/client/session_test.h"
#include "util/status_macros.h"

namespace reticle::test {
namespace {

struct Node {
  std::unique_ptr<Backend> backend;
  engine::Observer observer;
  std::unique_ptr<server::Server> server;
};

absl::StatusOr<Service> StartServer(const EmbeddedOptions& options) {
  const auto node = std::make_shared<Node>();
  RETICLE_ASSIGN_OR_RETURN(ChosenBackend chosen,
                           ChooseBackend({options.backend, options.device, options.threads}));
  node->backend = std::move(chosen.backend);
  RETICLE_ASSIGN_OR_RETURN(
      node->server,
      server::Server::Start(*node->backend,
                            {.listen = "127.0.0.1:0", .engine = {.limits = options.limits}},
                            node->observer));
  return Service{node, Client({.target = node->server->address(), .retry_budget = {}})};
}

RETICLE_INSTANTIATE_SESSIONS(Grpc, StartServer);

}  // namespace
}  // namespace reticle::test
