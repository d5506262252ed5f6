// What a node counts against the host's budget, and how it keeps within that.

#include "engine/jobs/change_log.h"
#include "engine/serving/message_limits.h"
#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using namespace std::chrono_literals;
using engine::MemoryGate;
using testing::Each;
using testing::ElementsAre;

constexpr int64_t kMebibyte = 1 << 20;

class HostMemory : public testing::Test, protected Rig {
 protected:
  static constexpr int32_t kSamples = 65536;
  // What those samples take as they arrive, and as a job.
  static constexpr int64_t kListBytes = 2 * kSamples * sizeof(double);
  static constexpr int64_t kJobBytes =
      kSamples * (4 * sizeof(Placement) + sizeof(Blend) + 5 * sizeof(double));

  // A scene of 2 x 2 and, as set 1, a reticle of one pixel.
  std::unique_ptr<FakeClient> Start() {
    auto client = Connect();
    client->Send(OpenRequest{.scene = {2, 2}, .type = PixelType::kUint8, .heartbeat = 1s});
    client->Receive<Opened>();
    Must(client->Attach(1, FlatSet({{1, 1}, 1}, 1)));
    return client;
  }

  // Each of its samples lies between all four pixels, and has the radiance 3.
  static Frame Large() {
    const std::vector pixels{std::byte{0}, std::byte{2}, std::byte{4}, std::byte{6}};
    return {
        1, Edits{.pixels = Own(pixels)},
        SampleList{1, Range{0, kSamples}, std::vector(kSamples, 0.5), std::vector(kSamples, -0.5)}};
  }

  // Stops the device, and has so many new sessions send a large frame each.
  std::vector<std::unique_ptr<FakeClient>> Crowd(int count) {
    std::vector<std::unique_ptr<FakeClient>> crowd;
    for (int i = 0; i < count; ++i) crowd.push_back(Start());
    backend.Shut();
    for (const auto& client : crowd) client->Send(Large());
    backend.AwaitWaiting();
    return crowd;
  }

  static void ExpectLargeAnswer(FakeClient& client) {
    EXPECT_EQ(std::ranges::count(client.Receive<Answer>().radiances, 3), kSamples);
  }

  int64_t Used() { return engine().stats().host_memory.used; }
};

TEST_F(HostMemory, LargeFramesWaitAsTheyArrivedAndAllGetTheirAnswers) {
  options.host_bytes = 32 * kMebibyte;
  const auto small = Start();
  auto crowd = Crowd(12);
  EXPECT_EQ(engine().stats().queued_frames, 12);
  // Two jobs fit in the gate's assured memory. Beyond that, each session has only its connection.
  const int64_t held = 2 * kJobBytes + 10 * kListBytes + 12 * engine::kConnectionBytes;
  EXPECT_GE(Used(), held);
  EXPECT_LE(Used(), held + kMebibyte / 2);

  small->SendSpin(1, nullptr, 1);
  backend.LetOnePass();
  while (!small->writing()) backend.LetOnePass();
  EXPECT_FALSE(crowd.front()->writing());
  backend.Open();
  // The last is read first, so the others' unread answers do not hold it up.
  for (; !crowd.empty(); crowd.pop_back()) ExpectLargeAnswer(*crowd.back());
}

TEST_F(HostMemory, ModestFrameDoesNotWaitForTheWholeOfAHugeOne) {
  options.host_bytes = 4 * kMebibyte;
  const auto modest = Start();
  auto crowd = Crowd(4);
  modest->SendSpin(1, nullptr, 20'000);
  while (!modest->writing()) backend.LetOnePass();
  EXPECT_FALSE(crowd.front()->writing());
  backend.Open();
}

TEST_F(HostMemory, LargeFramesDoNotWaitWhileTheBudgetHasRoom) {
  auto crowd = Crowd(4);
  EXPECT_GE(Used(), 4 * kJobBytes);
  crowd.clear();
  backend.Open();
  EXPECT_TRUE(Settles());
}

TEST_F(HostMemory, FrameThatWaitsHearsHeartbeatsAndItsWaitIsInItsTimings) {
  options.host_bytes = 4 * kMebibyte;
  const auto crowd = Crowd(3);
  Pass(500ms);
  backend.LetOnePass();
  Pass(500ms);
  crowd.back()->Receive<Heartbeat>();
  backend.Open();
  EXPECT_EQ(crowd.back()->Receive<Answer>().timings.queue, 1s);
}

TEST_F(HostMemory, SessionThatEndsWhileItWaitsHoldsNobodyUp) {
  options.host_bytes = 4 * kMebibyte;
  auto crowd = Crowd(5);
  crowd[2].reset();
  crowd[3].reset();
  EXPECT_EQ(engine().stats().queued_frames, 3);
  backend.Open();
  ExpectLargeAnswer(*crowd.back());
  crowd.clear();
  EXPECT_TRUE(Settles());
}

TEST_F(HostMemory, SmallMessagesWithLargeAnswersWaitToo) {
  options.host_bytes = 32 * kMebibyte;
  constexpr int32_t kFrames = 20;
  constexpr int64_t kAnswerBytes = kFrames * kSamples * sizeof(double);
  backend.settings.turn_work = int64_t{1} << 30;
  std::vector<std::unique_ptr<FakeClient>> crowd;
  for (int i = 0; i < 4; ++i) crowd.push_back(Start());
  backend.Shut();
  const ByteRope ones = Own(std::vector(4 * kFrames, std::byte{1}));
  for (const auto& client : crowd) {
    client->Send(Frame{1, {}, SampledStack{{kFrames, ones}, {1, Range{0, kSamples}}}});
  }
  EXPECT_GT(Used(), kAnswerBytes);
  EXPECT_LT(Used(), 2 * kAnswerBytes);
  crowd.resize(2);
  backend.Open();
  EXPECT_EQ(std::ranges::count(crowd[1]->Receive<Answer>().radiances, 1), kFrames * kSamples);
}

TEST_F(HostMemory, SetsCountOnceTheyOutgrowTheSessionsAllowance) {
  options.limits.sets_per_session = 1000;
  auto client = Start();
  const int64_t allowance = Used();
  for (uint32_t id = 2; id <= 1000; ++id) Must(client->Attach(id, FlatSet({{1, 1}, 1}, id)));
  EXPECT_GT(Used(), 1000 * engine::ReticleStore::kRecordBytes);
  EXPECT_TRUE(client->reading());
  for (uint32_t id = 2; id <= 1000; ++id) {
    client->Send(ReleaseRequest{id});
    client->Receive<Released>();
  }
  EXPECT_EQ(Used(), allowance);
}

TEST_F(HostMemory, TooManyUnusedSetsEvictTheSmallest) {
  constexpr int64_t kMost = engine::ReticleStore::kMostUnusedSets;
  const auto client = Start();
  const auto cache = [&](const HostSet& set) {
    client->Send(AttachRequestFor(2, set));
    const bool was_cached = !client->Receive<Attachment>().send_pixels;
    if (!was_cached) {
      client->Send(ChunkOf(set));
      Must(client->Receive<Attachment>().status);
    }
    client->Send(ReleaseRequest{2});
    client->Receive<Released>();
    return was_cached;
  };
  const auto tiny = [](int64_t value) { return FlatSet({{3, 3}, 1}, static_cast<float>(value)); };
  const HostSet large = FlatSet({{64, 64}, 1}, 1);
  cache(large);
  for (int64_t i = 1; i <= kMost + 10; ++i) cache(tiny(i));
  EXPECT_EQ(engine().stats().store.sets, kMost + 1);  // With set 1, which is in use.
  EXPECT_TRUE(cache(large));
  EXPECT_TRUE(cache(tiny(kMost)));
  EXPECT_FALSE(cache(tiny(1)));
}

TEST_F(HostMemory, ManyLayersAreKeptOnlyIfTheShortcutsShareHasRoom) {
  constexpr int64_t kLayers = 4096;
  constexpr int64_t kLayerBytes = kLayers * sizeof(PlacedLayer);
  options.host_bytes = 12 * kLayerBytes;  // The share is enough for one session's.
  const auto first = Start();
  const auto second = Start();
  const int64_t allowances = Used();
  // Returns whether anything was drawn.
  const auto draw = [&](FakeClient& client, int64_t layers) {
    client.Send(Frame{1, Edits{}, SampleList{1, Range{0, 1}}, {std::vector<uint32_t>(layers, 1)}});
    EXPECT_THAT(client.Receive<Answer>().radiances, ElementsAre(layers));
    return backend.batches().back().drawn_pixels > 0;
  };
  EXPECT_TRUE(draw(*first, kLayers));
  EXPECT_TRUE(draw(*second, kLayers));
  EXPECT_NEAR(Used() - allowances, kLayerBytes, 64 << 10);
  EXPECT_FALSE(draw(*first, kLayers));
  EXPECT_TRUE(draw(*second, kLayers));
  EXPECT_TRUE(draw(*second, 1));
  EXPECT_FALSE(draw(*second, 1));

  EXPECT_TRUE(draw(*first, 1));  // This gives the room back.
  EXPECT_TRUE(draw(*second, kLayers));
  EXPECT_FALSE(draw(*second, kLayers));
}

TEST_F(HostMemory, IndexOfKeptSumsAndSearchForZeroTilesAreCounted) {
  const HostSet set = FlatSet({{32, 1}, 20'000}, 1);  // Each reticle has four tiles.
  auto client = Connect();
  client->Open(set.shape.reticle);
  const int64_t allowance = Used();
  client->Send(AttachRequestFor(1, set));
  client->Receive<Attachment>();
  EXPECT_EQ(Used() - allowance, 4 * set.shape.count);
  client->Send(ChunkOf(set));
  Must(client->Receive<Attachment>().status);
  EXPECT_EQ(Used(), allowance);

  client->SendSpin(1, nullptr, 1);
  client->Receive<Answer>();
  EXPECT_EQ(Used() - allowance, 64 * set.shape.count);
  client.reset();
  EXPECT_TRUE(Settles());
}

TEST(MemoryGate, FramesPassInOrderAndOneOfAnySizePassesAlone) {
  const engine::Budget host({.capacity = 1});
  MemoryGate gate(host);
  std::vector<int> woken;
  std::deque<MemoryGate::Ticket> tickets;
  for (const int mebibytes : {10, 100, 2, 3}) {
    tickets.emplace_back(gate, mebibytes * kMebibyte,
                         [&, mebibytes] { woken.push_back(mebibytes); });
  }
  EXPECT_TRUE(tickets.front().passed());
  EXPECT_EQ(gate.waiting(), 3);
  tickets.pop_front();
  EXPECT_THAT(woken, ElementsAre(100));
  tickets.pop_front();
  EXPECT_THAT(woken, ElementsAre(100, 2, 3));
  EXPECT_THAT(tickets, Each(testing::Property(&MemoryGate::Ticket::passed, true)));
}

TEST(DetachFromMessage, FrameWithLongListsLetsGoOfItsMessage) {
  const std::vector pixels{std::byte{1}, std::byte{2}};
  Frame frame{.scene = Edits{.pixels = Own(pixels)}};
  const ByteRope& rope = std::get<Edits>(frame.scene).pixels;
  const std::weak_ptr message = rope.owner();
  EXPECT_EQ(engine::DetachFromMessage(frame, 100), 100);
  EXPECT_FALSE(message.expired());
  EXPECT_EQ(engine::DetachFromMessage(frame, kMebibyte), 2);
  EXPECT_TRUE(message.expired());
  EXPECT_TRUE(std::ranges::equal(rope.pieces().front(), pixels));
}

TEST(ChangeLog, KeepsTheNewestRectanglesOfALongList) {
  std::vector<Rect> rects(5000);
  for (int32_t i = 0; i < 5000; ++i) rects[i].top = i;
  for (const size_t first_part : {100, 2000, 4400}) {
    engine::ChangeLog log;
    log.Add(std::span(rects).first(first_part));
    log.Add(std::span(rects).subspan(first_part, 600));
    const int64_t end = log.now();
    EXPECT_EQ(end, first_part + 600);
    EXPECT_TRUE(
        std::ranges::equal(log.Since(end - 650).value(), std::span(rects).subspan(end - 650, 650)));
    EXPECT_EQ(log.Since(0).has_value(), first_part == 100);
  }
}

}  // namespace
}  // namespace reticle::test
