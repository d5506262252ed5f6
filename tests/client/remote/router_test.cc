#include "client/remote/placement/router.h"

#include <map>
#include <set>

#include "client/remote/grpc_network.h"
#include "tests/client/remote/scripted_network.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {
namespace {

using namespace std::chrono_literals;
using client::Router;

class Routing : public testing::Test {
 protected:
  Router NewRouter(const client::Network& network, uint64_t seed) {
    return Router(network, std::make_shared<client::RecentFailures>(),
                  {[this] { return now_; },
                   [this](std::chrono::nanoseconds pause) {
                     now_ += pause;
                     pauses_.push_back(pause);
                   }},
                  Router::SeededRandom(seed));
  }

  static std::string Try(Router& router,
                         const absl::Status& result = absl::UnavailableError("down")) {
    std::string address = Must(router.Next()).address;
    router.Failed(result);
    return address;
  }

  ScriptedWorld world_{nlohmann::json::object()};
  const ScriptedNetwork network_{{.retry_budget = 10s}, world_};
  std::chrono::steady_clock::time_point now_;
  std::vector<std::chrono::nanoseconds> pauses_;
};

TEST_F(Routing, SessionsSpreadOverThePool) {
  std::map<std::string, int> first;
  for (int seed = 0; seed < 300; ++seed) ++first[Must(NewRouter(network_, seed).Next()).address];
  ASSERT_EQ(first.size(), 3);
  for (const auto& [address, sessions] : first) EXPECT_GT(sessions, 70) << address;
}

TEST_F(Routing, NodeThatFailedGoesLastWithNoPause) {
  for (int seed = 0; seed < 20; ++seed) {
    Router router = NewRouter(network_, seed);
    const std::string failed = Must(router.Next()).address;
    router.Renew();
    router.Failed(absl::UnavailableError("down"));
    EXPECT_EQ((std::set{failed, Try(router), Try(router)}).size(), 3);
    EXPECT_EQ(Try(router), failed);
  }
  EXPECT_TRUE(pauses_.empty());
}

TEST_F(Routing, PausesGrowWithJitterUntilTheBudgetIsSpent) {
  Router router = NewRouter(network_, 1);
  absl::StatusOr<client::Endpoint> next;
  while ((next = router.Next()).ok()) router.Failed(absl::UnavailableError("no route"));
  EXPECT_TRUE(Fails(next, absl::StatusCode::kUnavailable, "within 10 s"));
  EXPECT_TRUE(Fails(next, absl::StatusCode::kUnavailable, ": no route"));
  EXPECT_EQ(now_.time_since_epoch(), 10s);
  EXPECT_LE(pauses_.front(), 20ms);
  EXPECT_GE(pauses_.at(8), 500ms);
  EXPECT_LE(std::ranges::max(pauses_), 1s);
  EXPECT_NE(pauses_.at(8), pauses_.at(9));
  router.Renew();
  EXPECT_TRUE(router.Next().ok());
}

TEST_F(Routing, ProgressRenewsTheBudget) {
  Router router = NewRouter(network_, 1);
  for (int outage = 0; outage < 5; ++outage) {
    for (const auto end = now_ + 8s; now_ < end;) Try(router);
    router.Renew();
  }
  EXPECT_GE(now_.time_since_epoch(), 40s);
}

TEST_F(Routing, NoBudgetStillTriesEachNode) {
  const ScriptedNetwork network({.retry_budget = 0s}, world_);
  Router router = NewRouter(network, 1);
  EXPECT_EQ((std::set{Try(router), Try(router), Try(router)}).size(), 3);
  EXPECT_FALSE(router.Next().ok());
}

TEST_F(Routing, SessionsThatChooseTogetherDoNotAllChooseOneNode) {
  ScriptedWorld world(nlohmann::json{{"busy", {30, 32, 90}}});
  const ScriptedNetwork network({}, world);
  std::map<std::string, int> first;
  for (int seed = 0; seed < 300; ++seed) ++first[Must(NewRouter(network, seed).Next()).address];
  EXPECT_GT(first["0"], first["1"]);
  EXPECT_GT(first["1"], 60);
  EXPECT_EQ(first["2"], 0);
}

TEST(LocalMember, ClientWithNoEngineSaysSo) {
  EXPECT_TRUE(Fails(Client({.target = "127.0.0.1:1, local:"}).Open({.scene = {1, 1}}), kInvalid,
                    "built without the engine; link reticle::embedded"));
}

TEST_F(Routing, BadTargetIsNeverRetried) {
  const client::GrpcNetwork network({.target = "127.0.0.1:1,a:b"});
  EXPECT_TRUE(Fails(NewRouter(network, 1).Next(), kInvalid, "\"a:b\" is not an address"));
  EXPECT_TRUE(pauses_.empty());
}

}  // namespace
}  // namespace reticle::test
