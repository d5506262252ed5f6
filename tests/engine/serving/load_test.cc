// The load that a node reports, and the advice that it gives.

#include <set>

#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using namespace std::chrono_literals;

class Loads : public RigTest {
 protected:
  std::unique_ptr<FakeClient> Advisable() {
    auto client = Connect();
    client->Send(OpenRequest{.scene = {8, 8}, .takes_advice = true});
    client->Receive<Opened>();
    Must(client->Attach(1, set_));
    return client;
  }

  static std::optional<Advice> Exchange(FakeClient& client) {
    client.SendSpin(1, nullptr, 1);
    return client.Receive<Answer>().advice;
  }

  NodeLoad Load(const std::string& tenant = "") { return engine().Info(tenant, false).load; }
};

TEST_F(Loads, SessionCountsForTheShareOfTimeThatItHasWork) {
  const auto busy = Ready(set_), half_busy = Ready(set_);
  auto idle = Ready(set_);
  EXPECT_EQ(Load().busy_sessions, 3);
  for (int tick = 0; tick < 200; ++tick) {
    Exchange(*busy);
    if (tick % 2 == 0) Exchange(*half_busy);
    Pass(50ms);
  }
  const double with_idle = Load().busy_sessions;
  EXPECT_NEAR(with_idle, 1.5, 0.05);
  idle->HalfClose();
  Must(idle->AwaitEnd());
  EXPECT_NEAR(with_idle - Load().busy_sessions, 0.01, 0.001);
}

TEST_F(Loads, FreePlacesAreTheCallersOwn) {
  options.limits.sessions = 5;
  options.tenant_sessions = 3;
  const auto first = Ready(set_, "a"), second = Ready(set_, "a");
  EXPECT_EQ(Load("a").free_places, 1);
  EXPECT_EQ(Load("b").free_places, 3);
  const auto third = Connect("b");
  third->Send(OpenRequest{.scene = {8, 8}});
  const NodeLoad load = third->Receive<Opened>().load;
  EXPECT_EQ(load.free_places, 2);
  EXPECT_EQ(load.busy_sessions, 3);
  EXPECT_TRUE(engine().Info("a", false).sessions.empty());
}

TEST_F(Loads, BusySessionsAreAdvisedOneAtATimeAndInTurn) {
  std::vector<std::unique_ptr<FakeClient>> clients(20);
  for (auto& client : clients) client = Advisable();
  const auto not_asking = Ready(set_);
  Pass(1s);
  std::multiset<size_t> advised;
  for (int tick = 0; tick < 39; ++tick) {
    const size_t before = advised.size();
    for (size_t i = 0; i < clients.size(); ++i) {
      if (Exchange(*clients[i])) advised.insert(i);
    }
    EXPECT_EQ(advised.size() - before, tick % 2 == 0 ? 1 : 0);
    EXPECT_FALSE(Exchange(*not_asking));
    Pass(50ms);
  }
  for (size_t i = 0; i < clients.size(); ++i) EXPECT_EQ(advised.count(i), 1);
}

TEST_F(Loads, SessionThatTakesAdviceIsOnlyToldOfItsAge) {
  options.max_session_age = 100s;
  const auto client = Advisable();
  Pass(101s);
  EXPECT_TRUE(Exchange(*client).value_or(Advice()).has_expired);
  EXPECT_FALSE(Exchange(*client));
  Pass(101s);
  EXPECT_TRUE(Exchange(*client).value_or(Advice()).has_expired);
  EXPECT_FALSE(client->ended());
}

TEST_F(Loads, CrowdedNodeEndsNoSessionForItsAge) {
  options.max_session_age = 100s;
  options.limits.sessions = 1;
  const auto client = Ready(set_);
  Pass(101s);
  Exchange(*client);
  Exchange(*client);
  EXPECT_FALSE(client->ended());
}

TEST(LoadMeters, SpeedFollowsTheProcessorTimeThatTheLanesGet) {
  GatedBackend backend;
  backend.settings.shares_host_memory = true;
  engine::Observer observer;
  const engine::Resources resources(backend, {}, observer);
  engine::LoadMeter meter(resources);
  const double full = meter.Load("").speed;
  engine::LoadMeter::LaneTimes times;
  const auto share_after = [&](int ticks, engine::Duration working, engine::Duration running) {
    for (int tick = 0; tick < ticks; ++tick) {
      times.in_batches += working;
      times.on_processor += running;
      meter.Tick(times);
    }
    return meter.Load("").speed / full;
  };
  EXPECT_EQ(share_after(100, 50ms, 35ms), 1);
  EXPECT_NEAR(share_after(100, 50ms, 3ms), 0.11, 0.02);
  EXPECT_LT(share_after(20, 0ms, 0ms), 0.15);
  EXPECT_EQ(share_after(2400, 0ms, 0ms), 1);
}

}  // namespace
}  // namespace reticle::test
