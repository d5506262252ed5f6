// Runs the session suite through a real server on loopback.

#include <sys/wait.h>
#include <unistd.h>

#include "backends/choose.h"
#include "server/server.h"
#include "tests/client/session/session_test.h"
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

absl::StatusOr<Service> StartServerBesideLocal(const EmbeddedOptions& options) {
  RETICLE_ASSIGN_OR_RETURN(Service service, StartServer(options));
  const std::string address = std::static_pointer_cast<Node>(service.server)->server->address();
  RETICLE_ASSIGN_OR_RETURN(
      service.client, ConnectOrEmbed({.target = address + ",local:", .retry_budget = {}}, options));
  return service;
}

RETICLE_INSTANTIATE_SESSIONS(GrpcAndLocal, StartServerBesideLocal);

// A session of one pixel, under a mask that doubles it.
struct Doubler {
  explicit Doubler(const Client& client)
      : session(Must(client.Open({.scene = {1, 1}}))),
        samples(Samples::Spin(
            Must(session.Attach(Must(ReticleSet::FromPixels({1, 1}, std::vector<float>{2})))), 0,
            1)) {}

  double Of(float pixel) { return Must(session.Process(std::array{pixel}, samples))[0]; }

  Session session;
  Samples samples;
};

TEST(Fork, ChildUsesThePoolAndTheParentsSessionsGoOn) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a child can inherit the lock of ASan's allocator from a server's thread";
#endif
  const Service service = Must(StartServer({.backend = "cpu"}));
  Doubler parents(service.client);
  Must(parents.session.Submit(std::array{5.0F}, parents.samples));
  const pid_t child = fork();
  if (child == 0) {
    bool is_right = Doubler(service.client).Of(1) == 2;
    {
      Doubler inherited = std::move(parents);
      is_right = is_right && inherited.Of(3) == 6 && inherited.session.status().moves == 1 &&
                 Must(inherited.session.Collect())[0] == 10;
    }
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(parents.Of(4), 8);
  EXPECT_EQ(Must(parents.session.Collect())[0], 10);
  EXPECT_EQ(parents.session.status().moves, 0);
}

}  // namespace
}  // namespace reticle::test
