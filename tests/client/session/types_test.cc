// Scenes and stacks may be of any type that the session's holds, and travel in their own.

#include "tests/client/session/session_test.h"
#include "tests/support/sparse.h"

namespace reticle::test {
namespace {

const std::vector<Placement> kBothCentred = {{0, 2, 3}, {1, 2, 3}};

TEST_P(Sessions, ASessionOfEachTypeTakesThatType) {
  Random random(1);
  const HostSet set = RandomSet(random, {{16, 34}, 2});
  const Client client = Start();
  for (const PixelType type : kAllPixelTypes) {
    Session session = Must(client.Open({.scene = {20, 40}, .type = type}));
    const Samples samples = Samples::Spin(Attach(session, set), 0, 2);
    const HostScene scene = RandomScene(random, {20, 40}, type);
    const std::vector<std::byte> pixels = scene.Pack(scene.whole());
    EXPECT_EQ(Bits(Must(session.Process(Scene(type, pixels), samples))),
              Bits(DefinedRadiances(scene, set, kBothCentred)))
        << ToString(type);
    EXPECT_EQ(Must(session.Compose(Scene(type, pixels))), scene.values) << ToString(type);
  }
}

// A pool's client keeps a copy of the node's scene as bytes, which mean another scene in another
// type. Here one scene differs from the last in its type alone, or in a few pixels, or in all.
TEST_P(Sessions, TheTypeMayChangeFromOneFrameToTheNext) {
  Random random(2);
  const Shape shape{36, 150};
  const HostSet set = RandomSet(random, {{32, 144}, 2});
  Session session = Open({.scene = shape, .type = PixelType::kFloat64});
  const Samples samples = Samples::Spin(Attach(session, set), 0, 2);
  HostScene scene = FlatScene(shape, PixelType::kFloat64, 0);
  std::deque<std::vector<double>> due;
  for (int turn = 0; turn < 120; ++turn) {
    Rect changed = RandomRect(random, {8, 20});
    if (random.OneIn(3)) {
      const PixelType before = std::exchange(scene.type, kAllPixelTypes[random.Between(0, 15)]);
      if (!Holds(scene.type, before)) changed = scene.whole();
    }
    scene.Scramble(random, changed);
    if (random.OneIn(8)) scene = FlatScene(shape, scene.type, 0), changed = scene.whole();
    const std::vector<std::byte> pixels = scene.Pack(scene.whole());
    const Scene whole(scene.type, pixels);
    Must(session.Submit(random.OneIn(2) ? whole.ChangedOnlyIn({&changed, 1}) : whole, samples));
    due.push_back(DefinedRadiances(scene, set, kBothCentred));
    for (; !due.empty() && (turn == 119 || random.OneIn(2)); due.pop_front())
      ASSERT_EQ(Bits(Must(session.Collect())), Bits(due.front())) << "turn " << turn;
  }
}

TEST_P(Sessions, StacksTravelAtTheirOwnWidth) {
  Random random(3);
  const Shape shape{20, 40};
  const HostSet set = RandomSet(random, {{16, 34}, 2});
  Session session = Open({.scene = shape, .type = PixelType::kFloat64});
  const Samples samples = Samples::Spin(Attach(session, set), 0, 2);
  for (const PixelType type : kAllPixelTypes) {
    std::vector<std::byte> pixels;
    std::vector<double> expected;
    for (int frame = 0; frame < 9; ++frame) {
      HostScene scene = RandomScene(random, shape, type);
      Spoil(random, scene);
      std::ranges::copy(scene.Pack(scene.whole()), std::back_inserter(pixels));
      std::ranges::copy(DefinedRadiances(scene, set, kBothCentred), std::back_inserter(expected));
    }
    const int64_t before = session.status().frame_bytes;
    EXPECT_EQ(Bits(Must(session.ProcessStack(Stack(type, Bytes(pixels)), samples))), Bits(expected))
        << ToString(type);
    EXPECT_LE(session.status().frame_bytes - before, std::ssize(pixels) + 200) << ToString(type);
  }
}

TEST_P(Sessions, ATypeThatTheSessionCannotHoldIsRefused) {
  Session session = Open({.scene = {1, 2}, .type = PixelType::kFloat32});
  const Samples samples = Samples::Spin(Attach(session, FlatSet({{1, 2}, 1}, 1)), 0, 1);
  const std::vector<int32_t> pixels = {(1 << 24) + 1, 0};
  EXPECT_TRUE(
      Fails(session.Process(pixels, samples), kInvalid, "int32, but the session was opened"));
  EXPECT_TRUE(
      Fails(session.ProcessStack(pixels, samples), kInvalid, "int32, but the session was opened"));
  EXPECT_THAT(Must(session.Process(std::vector<int16_t>{-7, 2}, samples)),
              testing::ElementsAre(-5));
}

}  // namespace
}  // namespace reticle::test
