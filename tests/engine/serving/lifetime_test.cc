// Sessions side by side, and every way in which they end.

#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr absl::StatusCode kMoved = absl::StatusCode::kAborted;
constexpr absl::StatusCode kUnavailable = absl::StatusCode::kUnavailable;

using Sessions = RigTest;

TEST_F(Sessions, WhatArrivesWhileTheDeviceIsBusyIsTheNextBatch) {
  std::vector<std::unique_ptr<FakeClient>> clients;
  for (int i = 0; i < 4; ++i) clients.push_back(Ready(set_));
  backend.Shut();
  clients[0]->SendSpin(1, &scene_, 1);
  backend.AwaitWaiting();
  Pass(3ms);
  for (int i = 1; i < 4; ++i) clients[i]->SendSpin(1, &scene_, i + 1);
  Pass(2ms);
  backend.Open();
  EXPECT_EQ(clients[0]->Receive<Answer>().timings.device, 5ms);
  const Timings timings = clients[3]->Receive<Answer>().timings;
  EXPECT_EQ(timings.queue, 2ms);
  EXPECT_EQ(timings.batch_frames, 3);
  EXPECT_THAT(backend.batches().at(1).samples, ElementsAre(2, 3, 4));
  EXPECT_EQ(backend.batches().at(1).edits, 3);
}

TEST_F(Sessions, HugeFrameRunsInSlicesBetweenOthers) {
  backend.settings.turn_work = 10 * 1024;
  const auto huge = Ready(set_);
  const auto usual = Ready(set_);
  backend.Shut();
  huge->SendSpin(1, &scene_, 95);
  backend.AwaitWaiting();
  usual->SendSpin(1, &scene_, 4);
  backend.Open();
  EXPECT_EQ(Bits(huge->Receive<Answer>().radiances), SpinBits(scene_, set_, 95));
  const std::vector<GatedBackend::Seen> batches = backend.batches();
  ASSERT_EQ(batches.size(), 10);
  EXPECT_THAT(batches[1].samples, ElementsAre(4, 10));
  EXPECT_THAT(batches[9].samples, ElementsAre(5));
}

TEST_F(Sessions, DeepPipelineGetsOneTurnLikeAnyOther) {
  backend.settings.turn_work = 4 * 1024;
  const auto deep = Ready(set_);
  const auto usual = Ready(set_);
  backend.Shut();
  for (int i = 0; i < 30; ++i) deep->SendSpin(i, nullptr, 4);
  backend.AwaitWaiting();
  usual->SendSpin(1, nullptr, 3);
  backend.Open();
  usual->Receive<Answer>();
  EXPECT_THAT(backend.batches().at(1).samples, ElementsAre(3, 4));
}

TEST_F(Sessions, MemoryOutlivesTheBatchOfACancelledSession) {
  auto client = Ready(set_);
  backend.Shut();
  for (int i = 0; i < 5; ++i) client->SendSpin(i, &scene_, 1);
  backend.AwaitWaiting();
  client.reset();
  EXPECT_FALSE(engine().AwaitNoSessions(std::chrono::steady_clock::now() + 20ms));
  EXPECT_EQ(engine().stats().store.leases, 1);
  backend.Open();
  EXPECT_TRUE(Settles());
  EXPECT_EQ(backend.batches().size(), 1);
}

TEST_F(Sessions, DrainAnswersWhatWasTakenAndEndsEveryKindOfStream) {
  const HostSet other = RandomSet(random_, {{8, 8}, 2});
  const auto unopened = Connect();
  const auto idle = Ready(set_);
  const auto uploading = Ready(set_);
  const auto waiting = Ready(set_);
  const auto queued = Ready(set_);
  uploading->Send(AttachRequestFor(2, other));
  uploading->Receive<Attachment>();
  backend.Shut();
  for (int i = 0; i < 3; ++i) queued->SendSpin(i, &scene_, 2);
  waiting->Send(AttachRequestFor(2, other));

  engine().Drain();
  EXPECT_TRUE(Fails(engine().NewSession({}), kMoved, "shutting down"));
  queued->SendSpin(99, &scene_, 2);  // Too late.
  for (FakeClient* client : {unopened.get(), idle.get(), uploading.get()}) {
    EXPECT_TRUE(Fails(client->AwaitEnd(), kMoved, "shutting down"));
  }
  while (waiting->Next()) {  // It may have been asked to take the upload over.
  }
  backend.Open();
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(Bits(queued->Receive<Answer>().radiances), SpinBits(scene_, set_, 2));
  }
  EXPECT_TRUE(Fails(queued->AwaitEnd(), kMoved, "shutting down"));
  EXPECT_TRUE(Settles());
}

TEST_F(Sessions, AgeMovesThemAtScatteredTimesAfterAFrame) {
  options.max_session_age = 100s;
  std::vector<std::unique_ptr<FakeClient>> clients;
  for (int i = 0; i < 60; ++i) clients.push_back(Ready(set_));
  const auto idle = Ready(set_);
  const auto moved_after = [&](engine::Duration time) {
    Pass(time);
    return std::erase_if(clients, [&](const auto& client) {
      client->SendSpin(1, nullptr, 1);
      EXPECT_TRUE(client->template Receive<Answer>().status.ok());
      return client->ended() && Fails(client->AwaitEnd(), kMoved, "maximum age");
    });
  };
  EXPECT_EQ(moved_after(74s), 0);
  EXPECT_GT(moved_after(13500ms), 0);
  EXPECT_GT(moved_after(13s), 0);
  EXPECT_TRUE(clients.empty());
  EXPECT_FALSE(idle->ended());
}

TEST_F(Sessions, StreamThatNeverOpensLosesItsPlace) {
  const auto silent = Connect();
  const auto idle = Ready(set_);
  Pass(31s);
  EXPECT_TRUE(Fails(silent->AwaitEnd(), absl::StatusCode::kDeadlineExceeded, "not opened"));
  EXPECT_FALSE(idle->ended());
}

TEST_F(Sessions, DeviceErrorGivesNoAnswerAndIsReportedOnce) {
  const auto first = Ready(set_);
  const auto second = Ready(set_);
  backend.FailBatches(absl::InternalError("an illegal address"));
  for (FakeClient* client : {first.get(), second.get()}) {
    client->SendSpin(1, &scene_, 1);
    EXPECT_TRUE(Fails(client->AwaitEnd(), kUnavailable, "an illegal address"));
  }
  EXPECT_TRUE(Fails(engine().NewSession({}), kUnavailable, "the device has failed"));
  EXPECT_TRUE(Settles());
  EXPECT_EQ(device_failures, 1);
}

TEST_F(Sessions, BatchThatHangsFailsTheDevice) {
  const auto client = Ready(set_);
  Pass(1h);  // Idling is no hang.
  backend.Shut();
  client->SendSpin(1, &scene_, 1);
  backend.AwaitWaiting();
  Pass(29s);
  EXPECT_EQ(device_failures, 0);
  Pass(2s);
  EXPECT_EQ(device_failures, 1);
  backend.Open();
  EXPECT_TRUE(Fails(client->AwaitEnd(), kUnavailable, "more than 30 s"));
}

class Hangs : public RigTest, public testing::WithParamInterface<GatedBackend::Call> {};

INSTANTIATE_TEST_SUITE_P(, Hangs,
                         testing::Values(GatedBackend::Call::kAllocate, GatedBackend::Call::kFree,
                                         GatedBackend::Call::kZero, GatedBackend::Call::kWrite,
                                         GatedBackend::Call::kRead, GatedBackend::Call::kRender));

TEST_P(Hangs, AnyOtherCallThatHangsFailsTheDeviceToo) {
  auto client = Connect();
  backend.Shut(GetParam());
  // A flat set is read back to be compacted, and a recipe is rendered.
  const std::jthread session([&] {
    client->Open({8, 8});
    client->Attach(1, FlatSet({{8, 8}, 9}, 1)).IgnoreError();
    client->Attach(2, FlatSet({{8, 8}, 1}, 1), Recipe{{8, 8}, 2}).IgnoreError();
    client.reset();
  });
  backend.AwaitWaiting();
  Pass(29s);
  EXPECT_EQ(device_failures, 0);
  Pass(2s);
  EXPECT_EQ(device_failures, 1);
  backend.Open();
}

// Plays a whole session, but vanishes after `steps` of it.
void PlayUntil(FakeClient& client, int steps, const HostSet& set, const HostScene& scene) {
  const auto go = [&] { return steps-- > 0; };
  if (go()) client.Send(OpenRequest{scene.shape});
  if (go()) client.Receive<Opened>();
  if (go()) client.Send(AttachRequestFor(1, set));
  if (go() && client.Receive<Attachment>().send_pixels) {
    if (go()) client.Send(ChunkOf(set, 0, 50));
    if (go()) client.Send(ChunkOf(set, 50));
    if (go()) Must(client.Receive<Attachment>().status);
  }
  for (int i = 0; i < 2 && go(); ++i) client.SendSpin(i, &scene, 7);
  if (go()) client.Send(ReleaseRequest{1});
  for (int i = 0; i < 2 && go(); ++i) {
    EXPECT_EQ(Bits(client.Receive<Answer>().radiances), SpinBits(scene, set, 7));
  }
  if (go()) client.HalfClose();
}

TEST_F(Sessions, ThousandsVanishAtEveryStageAndLeaveNothingBehind) {
  backend.settings = {.lanes = 3, .turn_work = 3000, .batch_work = 9000};
  std::vector<HostSet> sets;
  for (int i = 0; i < 100; ++i) sets.push_back(RandomSet(random_, set_.shape));
  options.device_bytes = 60 << 10;  // Fewer sets than there are, so that uploads go on.
  engine();
  {
    std::vector<std::jthread> threads;
    for (int seed = 0; seed < 4; ++seed) {
      threads.emplace_back([&, seed] {
        Random random(seed);
        for (int i = 0; i < 1000; ++i) {
          PlayUntil(*Connect(), random.Between(0, 13), sets[(i / 3 + random.Between(0, 1)) % 100],
                    scene_);
        }
      });
    }
  }
  EXPECT_TRUE(Settles());
}

}  // namespace
}  // namespace reticle::test
