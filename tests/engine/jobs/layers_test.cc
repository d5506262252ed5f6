// Frames with layers: the memory that they take, what is drawn, in what slices, and their errors.

#include "cpu/cpu_backend.h"
#include "engine/direct/direct_session.h"
#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;

// Set 1 is a reticle of ones over a quarter of the scene, and set 2 a spot of ones.
class LayeredFrames : public testing::Test, protected Rig {
 protected:
  static constexpr Shape kScene{64, 512};
  static constexpr int64_t kCell = 16 * 16;

  std::unique_ptr<FakeClient> Start() {
    auto client = Connect();
    client->Open(kScene, PixelType::kUint8);
    Must(client->Attach(1, FlatSet({{32, 256}, 1}, 1)));
    Must(client->Attach(2, FlatSet({{2, 2}, 1}, 1)));
    return client;
  }

  static Frame With(LayerList layers, double dx = 0) {
    return {1, Edits{}, SampleList{1, Range{0, 1}, {dx}}, std::move(layers)};
  }

  int64_t DrawnPixels() {
    int64_t pixels = 0;
    for (const GatedBackend::Seen& batch : backend.batches()) pixels += batch.drawn_pixels;
    return pixels;
  }
};

TEST_F(LayeredFrames, OnlyWhatHasChangedAndIsReadIsDrawn) {
  const auto client = Start();
  const auto cells_drawn = [&](const Frame& frame, double radiance) {
    const int64_t before = DrawnPixels();
    client->Send(frame);
    EXPECT_THAT(client->Receive<Answer>().radiances, ElementsAre(radiance));
    return (DrawnPixels() - before) / kCell;
  };
  const auto spots = [](double dx) { return LayerList{{2, 2}, {}, {dx, 40}, {8, 8}}; };
  EXPECT_EQ(cells_drawn(With(spots(8)), 8), 2 * 16);
  EXPECT_EQ(cells_drawn(With(spots(8)), 8), 0);
  EXPECT_EQ(cells_drawn(With(spots(9.5)), 8), 1);
  EXPECT_EQ(cells_drawn(With(spots(136)), 4), 1);  // Where it was. Where it is, nothing reads.
  EXPECT_EQ(cells_drawn(With(spots(136), 16), 8), 2);
  EXPECT_EQ(cells_drawn(With({}), 0), 0);
  Frame edited = With(spots(136));
  edited.scene = Edits{{{20, 200, 1, 1}}, Own(std::vector{std::byte{100}})};
  EXPECT_EQ(cells_drawn(edited, 104), 2);
}

TEST_F(LayeredFrames, ImageAtAReleasedOnesAddressIsDrawnAfresh) {
  const auto engine = std::make_shared<engine::DirectEngine>(cpu::NewBackend(1), options);
  const auto session = Must(engine::DirectSession::Open(engine, {{1, 1}}));
  const float dark = 0;
  float image = 0;
  for (const float value : {2.0F, 3.0F}) {
    image = value;
    const Bytes lent = std::as_bytes(std::span(&image, 1));
    Must(session->Attach(
        {.set_id = 1, .shape = {{1, 1}, 1}, .is_private = true, .lent = {lent.data()}}));
    Must(Must(session->Upload(ByteRope({lent}))).status);
    const SceneView unchanged{reinterpret_cast<const std::byte*>(&dark), std::span<const Rect>()};
    EXPECT_THAT(Must(session->Process({1, unchanged, SampleList{1, Range{0, 1}}, {{1}}})).radiances,
                ElementsAre(value * value));
    session->Release(1);
  }
}

TEST_F(LayeredFrames, BadOnesFailOnlyTheirFrameAndAreNamed) {
  options.limits.layers_per_frame = 2;
  options.limits.layer_scale = 8;
  options.limits.message_bytes = 4096;
  const auto client = Start();
  const auto rows = [](ComposedRows range) { return Frame{.id = 1, .operation = range}; };
  const std::tuple<Frame, absl::StatusCode, const char*> cases[] = {
      {With({{2, 9}}), kInvalid, "layer 1: set 9 is not attached"},
      {With({{2, 2}, {0, 1}}), kInvalid, "layer 1: there is no image 1; the set has 0 to 0"},
      {With({{2}, {-1}}), kInvalid, "layer 0: there is no image -1"},
      {With({.set_ids = {2}, .dy = {INFINITY}}), kInvalid, "layer 0: dy is inf"},
      {With({.set_ids = {2}, .angles = {NAN}}), kInvalid, "layer 0: the angle is nan"},
      {With({.set_ids = {2}, .gains = {NAN}}), kInvalid, "layer 0: the gain is nan"},
      {With({.set_ids = {2}, .scales = {0}}), kInvalid, "must be more than 0"},
      {With({.set_ids = {2}, .scales = {8.5}}), kPastLimit,
       "1/8 to 8 (reticled --max-layer-scale)"},
      {With({.set_ids = {2}, .scales = {0.12}}), kPastLimit, "layer 0: a scale of 0.12"},
      {With({.set_ids = {2}, .modes = {LayerMode{7}}}), kInvalid, "must be add or occlude"},
      {With({.set_ids = {2, 2}, .gains = {1}}), kInvalid, "1 values of gain for 2 layers"},
      {With({{2, 2, 2}}), kPastLimit, "--max-layers-per-frame"},
      {rows({63, 2}), kInvalid, "no 2 rows from row 63"},
      {rows({0, 0}), kInvalid, "no 0 rows"},
      {rows({0, 2}), kPastLimit, "--max-message-bytes"},
      {{.operation = RefusedOperation{absl::InvalidArgumentError("why")}}, kInvalid, "why"}};
  for (const auto& [frame, code, text] : cases) {
    client->Send(frame);
    client->Send(With({.set_ids = {2, 2}, .scales = {8, 1}}));
    const auto bad = client->Receive<Answer>();
    EXPECT_TRUE(Fails(bad.status, code, text));
    EXPECT_TRUE(bad.radiances.empty());
    EXPECT_THAT(client->Receive<Answer>().radiances, ElementsAre(4 * 64 + 4));
  }
}

TEST_F(LayeredFrames, CanvasIsTakenByTheFirstAndFreedWithTheSession) {
  options.shortcuts = false;  // Kept sums take memory too.
  auto client = Start();
  const int64_t before = backend.allocated_bytes;
  backend.Shut();
  client->Send(With({}));
  client->Send(With({{2}}));
  backend.AwaitWaiting();
  EXPECT_EQ(backend.allocated_bytes, before);
  backend.Open();
  client->Send(With({{2, 2}}));
  for (const double radiance : {0, 4, 8}) {
    EXPECT_THAT(client->Receive<Answer>().radiances, ElementsAre(radiance));
  }
  EXPECT_EQ(backend.allocated_bytes - before, kScene.pixels() * 4 + Drawing::kCarryBytes);
  client.reset();
  EXPECT_TRUE(Settles());
}

TEST_F(LayeredFrames, FullNodeSendsTheSessionElsewhere) {
  options.device_bytes = 230'000;
  const auto client = Start();
  const auto other = Start();
  client->Send(With({}));
  client->Send(With({{2}}));
  EXPECT_TRUE(client->Receive<Answer>().status.ok());
  EXPECT_TRUE(
      Fails(client->AwaitEnd(), absl::StatusCode::kResourceExhausted, "the composed scene"));
}

TEST_F(LayeredFrames, NodeThatCouldNeverHaveRoomFailsTheFrameAndKeepsItsEdits) {
  options.device_bytes = 160'000;
  const auto client = Start();
  Frame frame = With({{2}});
  frame.scene = Edits{{{20, 200, 1, 1}}, Own(std::vector{std::byte{100}})};
  client->Send(frame);
  client->Send(With({}));
  EXPECT_TRUE(Fails(client->Receive<Answer>().status, kPastLimit, "--device-memory"));
  EXPECT_THAT(client->Receive<Answer>().radiances, ElementsAre(100));
}

TEST_F(LayeredFrames, LongDrawingLetsOthersIn) {
  backend.settings.turn_work = backend.settings.batch_work = 100'000;
  const auto heavy = Start();
  const auto light = Start();
  backend.Shut();
  heavy->Send(With({.set_ids = std::vector<uint32_t>(100, 2), .scales = std::vector(100, 8.0)}));
  backend.AwaitWaiting();
  light->Send(With({}));
  for (int batch = 0; batch < 2; ++batch) backend.LetOnePass();
  EXPECT_THAT(light->Receive<Answer>().radiances, ElementsAre(0));
  EXPECT_FALSE(heavy->writing());
  backend.Open();
  EXPECT_THAT(heavy->Receive<Answer>().radiances, ElementsAre(100 * 4 * 64));
}

TEST_F(LayeredFrames, InterruptedDrawingIsDoneAgain) {
  auto gated = std::make_unique<GatedBackend>();
  gated->settings.batch_work = 1;
  int checks_left = 0;
  const auto session = Must(engine::DirectSession::Open(
      std::make_shared<engine::DirectEngine>(std::move(gated), options),
      {{64, 8}, PixelType::kUint8},
      [&] { return --checks_left == 0 ? absl::CancelledError("Ctrl-C") : absl::OkStatus(); }));
  const HostSet ones = FlatSet({{64, 8}, 1}, 1);
  Must(session->Attach(AttachRequestFor(1, ones)));
  Must(Must(session->Upload(ChunkOf(ones).pixels)).status);
  const std::vector<std::byte> dark(ones.pixels.size());
  const Frame frame{
      1, SceneView{dark.data(), std::span<const Rect>()}, SampleList{1, Range{0, 1}}, {{1}}};
  checks_left = 2;
  EXPECT_TRUE(Fails(session->Process(frame), absl::StatusCode::kCancelled, "Ctrl-C"));
  EXPECT_THAT(Must(session->Process(frame)).radiances, ElementsAre(64 * 8));
}

}  // namespace
}  // namespace reticle::test
