// Frames in one session: their order, their errors, and back-pressure.

#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;

constexpr absl::StatusCode kOutOfOrder = absl::StatusCode::kFailedPrecondition;

using Frames = RigTest;

TEST_F(Frames, SceneStartsDark) {
  const auto client = Ready(set_);
  client->SendSpin(7, nullptr, 2);
  const auto answer = client->Receive<Answer>();
  EXPECT_EQ(answer.id, 7);
  EXPECT_THAT(answer.radiances, ElementsAre(0, 0));
}

TEST_F(Frames, PipelinedFramesSeeExactlyTheirOwnEdits) {
  const auto client = Ready(set_);
  backend.Shut();
  std::vector<HostScene> scenes;
  for (int i = 0; i < 20; ++i) {
    const bool edits = i % 3 == 0 || i > 15;
    scenes.push_back(edits ? RandomScene(random_, {8, 8}, PixelType::kFloat32) : scenes.back());
    client->SendSpin(i, edits ? &scenes.back() : nullptr, 4);
  }
  client->HalfClose();
  backend.Open();
  for (int i = 0; i < 20; ++i) {
    const auto answer = client->Receive<Answer>();
    EXPECT_EQ(answer.id, i);
    EXPECT_EQ(Bits(answer.radiances), SpinBits(scenes[i], set_, 4)) << i;
  }
  EXPECT_TRUE(client->AwaitEnd().ok());
  EXPECT_LT(backend.batches().size(), 12);  // Frames with no edits shared a batch.
}

TEST_F(Frames, BadSamplesFailTheirFrameButItsEditsApply) {
  options.limits.samples_per_frame = 5;
  const auto client = Ready(set_);
  const std::vector<double> offsets = {0, 0, -1};
  const std::tuple<SampleList, absl::StatusCode, const char*> cases[] = {
      {{1, Indices{{0, 3}}}, kInvalid, "sample 1: there is no reticle 3"},
      {{1, Range{-1, 1}}, kInvalid, "there is no reticle -1"},
      {{1, Range{0, 3}, {}, offsets}, kInvalid, "sample 2: at dx = 0, dy = -1"},
      {{1, Range{0, 2}, offsets}, kInvalid, "3 values of dx for 2 samples"},
      {{1, Range{0, 2}, {0, 0.25}}, kInvalid, "sample 1: at dx = 0.25, dy = 0"},
      {{1, Range{0, 1}, {}, {NAN}}, kInvalid, "sample 0: dy is nan"},
      {{1, Range{0, -1}}, kInvalid, "cannot have -1 samples"},
      {{1, Range{0, 6}}, kPastLimit, "--max-samples-per-frame"},
      {{1, Angles{{1}}}, kInvalid, "made from a template"},
      {{2, Range{0, 1}}, kInvalid, "set 2 is not attached"},
      {{1}, kInvalid, "no range, indices or angles"}};
  for (const auto& [samples, code, text] : cases) {
    const HostScene scene = RandomScene(random_, {8, 8}, PixelType::kFloat32);
    client->Send(Frame{1, Edits{.pixels = Own(scene.Pack(scene.whole()))}, samples});
    client->SendSpin(2, nullptr, 5);
    const auto bad = client->Receive<Answer>();
    EXPECT_TRUE(Fails(bad.status, code, text));
    EXPECT_TRUE(bad.radiances.empty());
    EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(scene, set_, 5));
  }
}

TEST_F(Frames, BadEditsEndTheStreamAfterEarlierAnswers) {
  options.limits.rects_per_frame = 1;
  const std::tuple<std::vector<Rect>, int, absl::StatusCode, const char*> cases[] = {
      {{}, 255, kInvalid, "frame 2: 64 pixels of float32 take 256 bytes, but 255 were sent"},
      {{{0, 0, 1, 1}}, 0, kInvalid, "take 4 bytes, but 0"},
      {{{7, 7, 1, 2}}, 8, kInvalid, "rectangle 0 (1 x 2 at row 7, column 7)"},
      {{{0, 0, -1, -1}}, 4, kInvalid, "is empty or leaves"},
      {{{INT32_MAX, 0, INT32_MAX, 1}}, 4, kInvalid, "is empty or leaves"},
      {{{0, 0, 1, 1}, {1, 1, 1, 1}}, 8, kPastLimit, "--max-rects-per-frame"}};
  for (const auto& [rects, bytes, code, text] : cases) {
    const auto client = Ready(set_);
    client->SendSpin(1, &scene_, 1);
    client->Send(Frame{2, Edits{rects, Own(std::vector<std::byte>(bytes))}});
    EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(scene_, set_, 1));
    EXPECT_TRUE(Fails(client->AwaitEnd(), code, text));
  }
  EXPECT_TRUE(Settles());
}

TEST_F(Frames, RequestsOutOfOrderEndTheStream) {
  auto client = Connect();
  client->SendSpin(1, nullptr, 1);
  EXPECT_TRUE(Fails(client->AwaitEnd(), kOutOfOrder, "must be an Open"));

  client = Ready(set_);
  client->Send(OpenRequest{{1, 1}});
  EXPECT_TRUE(Fails(client->AwaitEnd(), kOutOfOrder, "already open"));

  client = Ready(set_);
  client->Send(ChunkOf(set_));
  EXPECT_TRUE(Fails(client->AwaitEnd(), kOutOfOrder, "no Attachment asked for"));
}

TEST_F(Frames, NodeServesTheNumericsVersionThatWasAskedFor) {
  options.numerics_versions = {1, 3};
  for (const auto& [asked, served] : {std::pair(0U, 3U), {1, 1}, {3, 3}}) {
    const auto client = Connect();
    client->Send(OpenRequest{.scene = {1, 1}, .numerics_version = asked});
    EXPECT_EQ(client->Receive<Opened>().numerics_version, served);
  }
  const auto client = Connect();
  client->Send(OpenRequest{.scene = {1, 1}, .numerics_version = 2});
  EXPECT_TRUE(Fails(client->AwaitEnd(), absl::StatusCode::kUnavailable, "no numerics version 2"));
}

TEST_F(Frames, BadOpensAreRefusedBeforeAnythingIsAllocated) {
  backend.physical_bytes = 0;
  const std::tuple<OpenRequest, absl::StatusCode, const char*> cases[] = {
      {{{0, 5}}, kInvalid, "0 x 5 has no pixels"},
      {{{-4, -4}}, kInvalid, "has no pixels"},
      {{{1, 65537}}, kPastLimit, "--max-side"},
      {{{INT32_MAX, INT32_MAX}}, kPastLimit, "--max-side"},
      {{{65536, 65536}}, kPastLimit, "4294967296 pixels in a scene"},
      {{{16385, 16384}}, kPastLimit, "--max-scene-pixels"},
      {{.scene = {1, 1}, .label = std::string(257, 'x')}, kPastLimit, "label"},
      {{.scene = {1, 1}, .numerics_version = 2}, absl::StatusCode::kUnavailable, "version 2"},
      {{.scene = {1, 1}, .required_features = {"required-features", "time\ntravel"}},
       absl::StatusCode::kUnavailable,
       R"(lacks the feature "time\ntravel")"}};
  for (const auto& [request, code, text] : cases) {
    const auto client = Connect();
    client->Send(request);
    EXPECT_TRUE(Fails(client->AwaitEnd(), code, text));
  }
}

TEST_F(Frames, ReleaseWaitsForTheFramesBeforeIt) {
  const auto client = Ready(set_);
  backend.Shut();
  client->SendSpin(1, &scene_, 3);
  client->Send(ReleaseRequest{1});
  backend.AwaitWaiting();
  EXPECT_EQ(engine().stats().store.leases, 1);
  backend.Open();
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(scene_, set_, 3));
  EXPECT_EQ(client->Receive<Released>().set_id, 1);
  EXPECT_EQ(engine().stats().store.leases, 0);
}

TEST_F(Frames, ClientThatNeverReadsIsNoLongerReadFrom) {
  options.limits.frames_in_flight = 3;
  const auto deaf = Ready(set_);
  for (int i = 0; i < 3; ++i) deaf->SendSpin(i, &scene_, 1);
  Await([&] { return engine().stats().queued_frames == 0; });
  EXPECT_FALSE(deaf->reading());

  const auto other = Ready(set_);
  other->SendSpin(1, &scene_, 1);
  EXPECT_TRUE(other->Receive<Answer>().status.ok());
  deaf->Receive<Answer>();
  EXPECT_TRUE(deaf->reading());
}

TEST_F(Frames, BytesInFlightAreBounded) {
  options.limits.bytes_in_flight = 2000;
  const auto client = Ready(set_);
  client->SendSpin(1, &scene_, 1);
  EXPECT_TRUE(client->reading());
  client->SendSpin(2, &scene_, 1);
  EXPECT_FALSE(client->reading());
}

}  // namespace
}  // namespace reticle::test
