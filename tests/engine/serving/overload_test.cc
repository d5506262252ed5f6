// A node with more to do than it can: who waits, what they hear, and what memory is held.

#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class Overload : public RigTest {
 protected:
  // Like Ready, for a client that wants a heartbeat each second.
  std::unique_ptr<FakeClient> Listening() {
    auto client = Connect();
    client->Send(OpenRequest{.scene = scene_.shape, .heartbeat = 1s});
    client->Receive<Opened>();
    Must(client->Attach(1, set_));
    return client;
  }

  // Lets `time` pass with a batch ending, and the next beginning, in the middle of it.
  void Work(engine::Duration time) {
    Pass(time / 2);
    backend.LetOnePass();
    Pass(time / 2);
  }

  int64_t HostBytes() { return engine().stats().host_memory.used; }

  const HostSet large_set_ = FlatSet({{512, 512}, 1}, 1);
  const HostScene large_scene_ = FlatScene({512, 512}, PixelType::kFloat32, 1);
};

TEST_F(Overload, BusyNodeSendsHeartbeatsToThoseWhoAskAndWait) {
  backend.settings.turn_work = backend.settings.batch_work = 1024;
  const auto waiting = Listening();
  const auto idle = Listening();
  const auto released = Ready(set_);
  backend.Shut();
  waiting->SendSpin(1, &scene_, 50);
  released->SendSpin(1, &scene_, 50);
  backend.AwaitWaiting();
  for (int i = 0; i < 5; ++i) {
    Work(600ms);
    EXPECT_FALSE(waiting->writing());
    Work(600ms);
    ASSERT_TRUE(waiting->writing());
    waiting->Receive<Heartbeat>();
    EXPECT_FALSE(idle->writing() || released->writing());
  }
  Work(2s);
  backend.Open();  // The answer waits for the heartbeat that is being written.
  EXPECT_EQ(Bits(released->Receive<Answer>().radiances), SpinBits(scene_, set_, 50));
  waiting->Receive<Heartbeat>();
  EXPECT_EQ(Bits(waiting->Receive<Answer>().radiances), SpinBits(scene_, set_, 50));
  Pass(1h);
  EXPECT_FALSE(waiting->writing());
}

TEST_F(Overload, HeartbeatsStopWhileAnyCallIsStuck) {
  backend.settings.turn_work = backend.settings.batch_work = 1024;
  const auto waiting = Listening();
  const auto other = Listening();
  backend.Shut(GatedBackend::Call::kWrite);
  const HostSet second = RandomSet(random_, set_.shape);
  waiting->Send(AttachRequestFor(2, second));
  waiting->Receive<Attachment>();
  waiting->Send(ChunkOf(second));
  backend.AwaitWaiting();
  for (int i = 0; i < 5; ++i) {
    Pass(2s);
    other->SendSpin(1, &scene_, 1);  // Other calls do end.
    while (!std::holds_alternative<Answer>(other->Next().value())) {
    }
    EXPECT_FALSE(waiting->writing());
  }
}

TEST_F(Overload, SessionThatWaitsForAnothersUploadHearsHeartbeats) {
  const HostSet second = RandomSet(random_, set_.shape);
  const auto uploader = Ready(set_);
  const auto waiting = Listening();
  uploader->Send(AttachRequestFor(2, second));
  uploader->Receive<Attachment>();
  waiting->Send(AttachRequestFor(2, second));
  Pass(1s);
  waiting->Receive<Heartbeat>();
  uploader->Send(ChunkOf(second));
  EXPECT_FALSE(waiting->Receive<Attachment>().send_pixels);
}

TEST_F(Overload, SmallFrameWaitsForOneBatchOfACrowd) {
  backend.settings.turn_work = backend.settings.batch_work = 8 * 1024;
  std::vector<std::unique_ptr<FakeClient>> crowd;
  for (int i = 0; i < 50; ++i) crowd.push_back(Ready(set_));
  const auto small = Ready(set_);
  backend.Shut();
  for (const auto& client : crowd) client->SendSpin(1, nullptr, 16);
  backend.AwaitWaiting();
  small->SendSpin(1, &scene_, 2);
  backend.Open();
  EXPECT_EQ(Bits(small->Receive<Answer>().radiances), SpinBits(scene_, set_, 2));
  EXPECT_THAT(backend.batches().at(1).samples, ElementsAre(2));
}

TEST_F(Overload, CrowdOfSmallFramesGetsOnlyEveryOtherBatch) {
  backend.settings.turn_work = 4 * 1024;
  backend.settings.batch_work = 1024;
  std::vector<std::unique_ptr<FakeClient>> crowd;
  for (int i = 0; i < 20; ++i) crowd.push_back(Ready(set_));
  const auto large = Ready(set_);
  backend.Shut();
  large->SendSpin(1, nullptr, 12);
  backend.AwaitWaiting();
  for (const auto& client : crowd) client->SendSpin(1, nullptr, 1);
  backend.Open();
  large->Receive<Answer>();
  std::vector<int> sizes;
  for (int i = 0; i < 5; ++i) sizes.push_back(backend.batches().at(i).samples.at(0));
  EXPECT_THAT(sizes, ElementsAre(4, 1, 4, 1, 4));
}

TEST_F(Overload, SampleLargerThanATurnRunsInPartsWithTheSameBits) {
  backend.settings.splits_samples = true;
  backend.settings.turn_work = backend.settings.batch_work = 40'000;
  const HostSet pattern = RandomSet(random_, {{200, 280}, 1});
  const HostScene scene = RandomScene(random_, {20, 140}, PixelType::kFloat32);
  const auto client = Connect();
  client->Open(scene.shape);
  Must(client->Attach(1, pattern, Recipe{scene.shape, 4, Interpolation::kArea}));
  client->SendSpin(1, &scene, 4);
  const std::vector<uint64_t> stored = Bits(client->Receive<Answer>().radiances);

  const SampleList angles{1, Angles{{0, 90, 180, 270}}};
  size_t before = backend.batches().size();
  client->Send(Frame{2, Edits{}, angles});
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), stored);
  EXPECT_EQ(backend.batches().size() - before, 4 * 6 * kTileRows);  // A row of a tile each.

  std::vector<std::byte> twice = scene.Pack(scene.whole());
  twice.resize(2 * twice.size());  // The second frame is dark.
  before = backend.batches().size();
  client->Send(Frame{3, {}, SampledStack{{2, Own(twice)}, angles}});
  std::vector<uint64_t> rows = stored;
  rows.resize(8);
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), rows);
  EXPECT_EQ(backend.batches().size() - before, 8 * 6 * kTileRows);

  // Each view of a frame that lies between pixels has parts of its own.
  const auto drifting = Connect();
  drifting->Open(scene.shape, scene.type, Edge::kZero);
  Must(drifting->Attach(1, pattern, Recipe{scene.shape, 4, Interpolation::kArea}));
  drifting->SendSpin(1, &scene, 4);
  drifting->Receive<Answer>();
  const std::vector<SubpixelOffset> offsets{{0.25, -1.5}, {2, 1}};
  drifting->Send(Frame{2, Edits{}, WithFrameOffset({1, Range{0, 4}}, offsets[0])});
  rows = Bits(drifting->Receive<Answer>().radiances);
  rows.resize(8);
  drifting->Send(
      Frame{3, {}, SampledStack{{.frames = 2, .pixels = Own(twice), .offsets = offsets}, angles}});
  EXPECT_EQ(Bits(drifting->Receive<Answer>().radiances), rows);
}

TEST_F(Overload, ReadingAheadStopsAtHalfTheBudgetAndLeavesRoomForANewSession) {
  options.host_bytes = 28 << 20;
  std::vector<std::unique_ptr<FakeClient>> clients;
  for (int i = 0; i < 4; ++i) clients.push_back(Ready(large_set_));
  const int64_t idle_bytes = HostBytes();
  backend.Shut();
  std::vector<int> sent;
  for (const auto& client : clients) {
    for (sent.push_back(0); client->reading(); ++sent.back()) client->SendSpin(1, &large_scene_, 1);
    EXPECT_LE(HostBytes(), options.host_bytes / 2);
  }
  EXPECT_THAT(sent, ElementsAre(6, 1, 1, 1));  // Those with no room still have one frame each.
  EXPECT_GT(HostBytes(), idle_bytes + (4 << 20));
  Ready(large_set_).reset();

  backend.Open();
  for (size_t i = 0; i < clients.size(); ++i) {
    for (int frame = 0; frame < sent[i]; ++frame) {
      EXPECT_THAT(clients[i]->Receive<Answer>().radiances, ElementsAre(262144));
    }
    EXPECT_TRUE(clients[i]->reading());
  }
  Await([&] { return engine().stats().sessions == 4; });
  EXPECT_EQ(HostBytes(), idle_bytes);
}

TEST_F(Overload, SessionsReadOnlyOneFrameAheadOnceTheLanesHaveAmpleWork) {
  std::vector<std::unique_ptr<FakeClient>> clients;
  for (int i = 0; i < 4; ++i) clients.push_back(Ready(large_set_));
  backend.Shut();
  std::vector<int> sent;
  for (const auto& client : clients) {
    for (sent.push_back(0); client->reading(); ++sent.back()) client->SendSpin(1, &large_scene_, 1);
  }
  EXPECT_THAT(sent, ElementsAre(32, 32, 2, 2));
}

TEST_F(Overload, ClientThatNeverReadsHoldsOnlyItsAnswers) {
  options.limits.frames_in_flight = 10;
  const auto deaf = Ready(large_set_);
  const int64_t idle_bytes = HostBytes();
  while (deaf->reading()) deaf->SendSpin(1, &large_scene_, 1);
  Await([&] { return engine().stats().queued_frames == 0; });
  EXPECT_EQ(HostBytes(), idle_bytes);
}

TEST_F(Overload, MessageLargerThanExpectedIsCountedEvenPastTheBudget) {
  options.host_bytes = 300 << 10;
  auto client = Ready(set_);
  backend.Shut();
  client->SendSpin(1, nullptr, 60'000);
  EXPECT_GE(HostBytes(), 60'000 * int64_t{sizeof(double) + sizeof(Placement)});
  EXPECT_FALSE(client->reading());
  client.reset();
  backend.Open();
  EXPECT_TRUE(Settles());
}

TEST_F(Overload, PartsShrinkAsSessionsCrowdIn) {
  std::vector<std::unique_ptr<FakeClient>> clients;
  std::vector<int64_t> parts;
  int64_t all = 0;
  for (int i = 0; i < 1000; ++i) {
    clients.emplace_back(Connect())->Send(OpenRequest{{1, 1}});
    // The first 128 KiB are in each session's own allowance.
    all += parts.emplace_back(clients.back()->Receive<Opened>().part_bytes) - (128 << 10);
  }
  EXPECT_EQ(parts.front(), kMaxStackFrameBytes);
  EXPECT_EQ(parts.back(), 128 << 10);
  EXPECT_LE(all, options.host_bytes / 4);
}

TEST_F(Overload, UploadThatStallsOrTricklesLosesItsMemory) {
  for (const bool trickles : {false, true}) {
    const auto client = Connect();
    client->Open({1, 1});
    client->Send(AttachRequestFor(1, large_set_));
    client->Receive<Attachment>();
    for (size_t second = 0; second < 59; ++second) {
      if (trickles) client->Send(ChunkOf(large_set_, second, 1));
      Await([&] { return client->reading(); });
      Pass(1s);
    }
    EXPECT_GT(backend.allocated_bytes, large_set_.shape.bytes());
    Pass(2s);
    EXPECT_TRUE(Fails(client->AwaitEnd(), absl::StatusCode::kDeadlineExceeded, "--upload-timeout"));
    EXPECT_TRUE(Settles());
    EXPECT_EQ(backend.allocated_bytes, 0);
  }
}

TEST_F(Overload, SlowUploadFinishesAndTheNodesOwnDelaysDoNotCount) {
  options.hang_timeout = 10h;
  options.upload_timeout = 5s;
  const auto client = Connect();
  client->Open({1, 1});
  client->Send(AttachRequestFor(1, large_set_));
  client->Receive<Attachment>();
  constexpr size_t kPixels = 65536;  // Each chunk earns 4 s.
  for (size_t first = 0; first < large_set_.pixels.size(); first += kPixels) {
    Await([&] { return client->reading(); });
    Pass(4s);
    backend.Shut(GatedBackend::Call::kWrite);
    client->Send(ChunkOf(large_set_, first, kPixels));
    backend.AwaitWaiting();
    Pass(1h);
    backend.Open();
  }
  EXPECT_TRUE(client->Receive<Attachment>().status.ok());
  Pass(1h);
  EXPECT_FALSE(client->ended());
}

TEST_F(Overload, EvictedMemoryCountsUntilItIsFreed) {
  options.device_bytes = 3 << 19;  // One large set and a half.
  const auto attach = [&](const HostSet& set) {
    auto client = Connect();
    client->Open({1, 1});
    client->Send(AttachRequestFor(1, set));
    return client;
  };
  auto first = attach(large_set_);
  first->Receive<Attachment>();
  first->Send(ChunkOf(large_set_));
  first->Receive<Attachment>();
  first.reset();
  ASSERT_TRUE(Settles());

  // Both fit once the first is gone, and the second would fit in what its eviction refunds.
  const auto bystander = Connect();
  bystander->Open({1, 1});
  backend.Shut(GatedBackend::Call::kFree);
  const auto evictor = attach(FlatSet({{300, 512}, 1}, 2));
  backend.AwaitWaiting();
  EXPECT_GE(engine().stats().device_memory.used, backend.allocated_bytes);
  bystander->Send(AttachRequestFor(1, FlatSet({{300, 512}, 1}, 3)));
  backend.Open();
  EXPECT_TRUE(evictor->Receive<Attachment>().send_pixels);
  EXPECT_TRUE(bystander->Receive<Attachment>().send_pixels);
  EXPECT_LE(backend.most_allocated_bytes, options.device_bytes);
}

TEST_F(Overload, SpareMemoryCountsUntilTheBatchThatReadsItHasEnded) {
  backend.settings.shares_host_memory = true;
  HostSet bytes = FlatSet({{64, 64}, 50}, 0);
  for (size_t i = 0; i < bytes.pixels.size(); ++i) bytes.pixels[i] = static_cast<float>(i % 7);
  options.device_bytes = 3 << 19;
  const auto sampler = Ready(bytes);
  for (int i = 0; i < 70; ++i) {  // Until it has a copy as floats.
    sampler->SendSpin(1, nullptr, 1);
    sampler->Receive<Answer>();
  }
  ASSERT_GT(backend.allocated_bytes, bytes.shape.bytes());
  const auto other = Connect();
  other->Open({1, 1});
  backend.Shut();
  sampler->SendSpin(1, nullptr, 1);
  backend.AwaitWaiting();
  other->Send(AttachRequestFor(1, large_set_));
  std::this_thread::sleep_for(20ms);  // Time to go wrong.
  EXPECT_FALSE(other->writing());
  backend.Open();
  EXPECT_TRUE(other->Receive<Attachment>().send_pixels);
  EXPECT_LE(backend.most_allocated_bytes, options.device_bytes);
}

TEST_F(Overload, DrainThatRunsOutOfTimeStillSendsItsSessionsElsewhere) {
  const auto client = Ready(set_);
  backend.Shut();
  client->SendSpin(1, &scene_, 1);
  backend.AwaitWaiting();
  engine().Drain();
  EXPECT_FALSE(client->ended());
  engine().AbandonFrames();
  EXPECT_TRUE(Fails(client->AwaitEnd(), absl::StatusCode::kAborted, "shutting down"));
}

}  // namespace
}  // namespace reticle::test
