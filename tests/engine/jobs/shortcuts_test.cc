// When the engine takes a shortcut, what that does to its memory, and how a stack takes turns.

#include "engine/jobs/scene_watcher.h"
#include "engine/sets/zero_tiles.h"
#include "tests/engine/harness.h"
#include "tests/support/sparse.h"

namespace reticle::test {
namespace {

using Shortcuts = RigTest;
using Stacks = RigTest;

// Pixel i has the value that `value` gives for i mod `levels`.
HostSet SetOfLevels(SetShape shape, int levels, const std::function<double(int)>& value) {
  HostSet set = FlatSet(shape, 0);
  for (size_t i = 0; i < set.pixels.size(); ++i)
    set.pixels[i] = static_cast<float>(value(static_cast<int>(i % levels)));
  return set;
}

TEST_F(Shortcuts, SetsOfFewValuesAreStoredSmall) {
  constexpr SetShape kShape{{20, 64}, 9};
  const HostScene scene = RandomScene(random_, kShape.reticle, PixelType::kFloat32);
  const std::function<double(int)> roots = [](int i) { return std::sqrt(i) - 3; };
  const std::tuple<int, std::function<double(int)>, int64_t> cases[] = {
      {1, roots, kShape.pixels() / 8 + 8},
      {2, roots, kShape.pixels() / 8 + 8},
      {3, [](int i) { return i == 0 ? -0.0 : i - 1; }, kShape.pixels() / 8 + 8},
      {3, roots, kShape.pixels() + 1024},
      {7, [](int i) { return (i - 3) * 13 / 255.0; }, kShape.pixels() + 1024},
      {256, roots, kShape.pixels() + 1024},
      {257, roots, kShape.bytes()}};
  for (const auto& [levels, value, bytes] : cases) {
    const HostSet set = SetOfLevels(kShape, levels, value);
    const int64_t cached = engine().stats().store.cached_bytes;
    auto client = Ready(set);
    client->SendSpin(1, &scene, 9);
    EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(scene, set, 9)) << levels;
    client.reset();
    ASSERT_TRUE(Settles());
    EXPECT_EQ(engine().stats().store.cached_bytes - cached, bytes) << levels;
  }
}

TEST_F(Shortcuts, SmallCompactSetIsAlsoHeldAsFloatsOnceACpuKeepsLosingTimeOnIt) {
  backend.settings.shares_host_memory = true;
  for (const auto& [levels, conical, copied] :
       {std::tuple(200, false, true), {2, true, true}, {2, false, false}}) {
    const HostSet set = SetOfLevels({{8, 7}, 100}, levels, [](int i) { return i / 255.0; });
    auto client = Connect();
    client->Open(scene_.shape);
    Must(client->Attach(1, set));
    const int64_t attached = backend.allocated_bytes;
    const std::vector<Placement> placements = {{99, 0, 0}, {3, 0, conical ? 1 : 0}};
    for (int frame = 0; frame < 70; ++frame) {
      client->Send(Frame{1, Edits{.pixels = Own(scene_.Pack(scene_.whole()))},
                         SampleList{1, Indices{{99, 3}}, {0, 1.0 * placements[1].left}}});
      ASSERT_EQ(Bits(client->Receive<Answer>().radiances),
                Bits(DefinedRadiances(scene_, set, placements)));
      ASSERT_EQ(backend.allocated_bytes - attached, copied && frame >= 64 ? set.shape.bytes() : 0);
    }
    client.reset();
    ASSERT_TRUE(Settles());
  }
}

TEST_F(Shortcuts, LargeSetIsCompactedInSteps) {
  const HostSet set = SetOfLevels({{1000, 900}, 5}, 7, [](int i) { return i / 6; });
  const HostScene scene = RandomScene(random_, set.shape.reticle, PixelType::kFloat32);
  const auto client = Ready(set);
  EXPECT_LT(backend.allocated_bytes, set.shape.bytes() / 4);  // With the scene.
  client->Send(
      Frame{1, Edits{.pixels = Own(scene.Pack(scene.whole()))}, SampleList{1, Range{4, 1}}});
  const Placement last{4};
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances),
            Bits(DefinedRadiances(scene, set, {&last, 1})));
}

TEST_F(Shortcuts, SetWithNoRoomToBeCompactedStaysAsItIs) {
  const HostSet set = SetOfLevels({{8, 8}, 100}, 2, [](int i) { return i; });
  options.device_bytes = set.shape.bytes() + 8 * 8 * 4;
  const auto client = Ready(set);
  client->SendSpin(1, &scene_, 2);
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(scene_, set, 2));
}

TEST_F(Shortcuts, BadTablesAreRefused) {
  const auto client = Ready(set_);
  const std::tuple<std::vector<float>, std::optional<Recipe>, const char*> cases[] = {
      {{0, 1, 2}, {}, "2 or 256 values, not 3"},
      {{0, NAN}, {}, "value 1 of the table is nan"},
      {{0, 1}, Recipe{{8, 8}, 1}, "a template's pixels are float32"}};
  for (const auto& [values, recipe, text] : cases) {
    client->Send(AttachRequest{2, {{8, 8}, 1}, Digest{}, recipe, values});
    EXPECT_TRUE(Fails(client->Receive<Attachment>().status, kInvalid, text));
  }
}

TEST_F(Shortcuts, KeptSumsCountAgainstTheBudgetAndAreDroppedBeforeAnySet) {
  const HostSet set = RandomSet(random_, {{32, 8}, 16});
  const HostSet cached = RandomSet(random_, {{8, 8}, 8});
  const HostSet late = RandomSet(random_, {{8, 8}, 2});
  const HostScene scene = RandomScene(random_, set.shape.reticle, PixelType::kFloat32);
  const int64_t held = set.shape.bytes() + cached.shape.bytes() + scene.shape.pixels() * 4;
  options.device_bytes = held + late.shape.bytes();  // Which is also what the sums take.
  const auto client = Ready(set);
  Must(client->Attach(2, cached));
  client->Send(ReleaseRequest{2});
  client->Receive<Released>();
  const auto used_after_a_frame = [&](const HostScene* edit) {
    client->SendSpin(1, edit, 16);
    EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(scene, set, 16));
    return engine().stats().device_memory.used;
  };
  EXPECT_EQ(used_after_a_frame(&scene), held);  // Nothing is kept while every pixel changes.
  EXPECT_EQ(used_after_a_frame(nullptr), options.device_bytes);

  Must(client->Attach(3, late));
  EXPECT_EQ(engine().stats().store.cached_bytes, cached.shape.bytes());
  EXPECT_EQ(used_after_a_frame(nullptr), options.device_bytes);
  EXPECT_EQ(backend.allocated_bytes, options.device_bytes);
  EXPECT_EQ(engine().stats().store.sets, 3);  // Nor is a set evicted to keep sums again.
}

TEST(ZeroTiles, AreFoundHoweverThePixelsAreCut) {
  Random random(1);
  for (int trial = 0; trial < 30; ++trial) {
    HostSet set =
        SparseSet(random, {{random.Between(1, 20), random.Between(1, 300)}, 3}, Encoding::kFloats);
    if (set.pixels[0] == 0) set.pixels[0] = -0.0F;
    engine::ZeroTiles finder(set.shape, {});
    for (std::span<const float> rest = set.pixels; !rest.empty();) {
      const auto piece = rest.first(std::min<size_t>(rest.size(), random.Between(1, 400)));
      finder.Add(std::as_bytes(piece));
      rest = rest.subspan(piece.size());
    }
    EXPECT_THAT(std::vector(finder.map().begin(), finder.map().end()), ZeroTilesOf(set));
  }
}

TEST(SceneWatcher, ComparesAStillSceneAndSeldomOneThatAllChanges) {
  Random random(1);
  engine::Budget budget({.capacity = 1 << 20});
  engine::SceneWatcher watcher({{64, 256}, PixelType::kUint8}, budget);
  std::vector<uint8_t> scene;
  const auto changes = [&] {
    const auto found = watcher.Changes({reinterpret_cast<const std::byte*>(scene.data())}, true);
    return found ? std::optional(std::vector(found->begin(), found->end())) : std::nullopt;
  };
  for (int frame = 0; frame < 20; ++frame) {
    scene = random.Pixels<uint8_t>(64 * 256);
    ASSERT_EQ(changes(), std::nullopt);
  }
  EXPECT_EQ(budget.used(), 0);  // It never took a copy.

  EXPECT_EQ(changes(), std::nullopt);
  EXPECT_EQ(changes(), std::nullopt);
  EXPECT_EQ(budget.used(), 64 * 256);
  EXPECT_EQ(changes(), std::vector<Rect>());
  for (const int pixel : {9 * 256 + 31, 11 * 256 + 32, 63 * 256 + 255}) ++scene[pixel];
  EXPECT_EQ(changes(), std::vector<Rect>({{9, 0, 3, 64}, {63, 224, 1, 32}}));
}

TEST_F(Stacks, LeaveTheSceneAsItWasAndFailAlone) {
  options.limits.message_bytes = 4096;
  const auto client = Ready(set_);
  const HostScene other = RandomScene(random_, {8, 8}, PixelType::kFloat32);
  const ByteRope one = Own(other.Pack(other.whole()));
  const SampleList spin{1, Range{0, 3}};
  client->SendSpin(1, &scene_, 0);
  client->Receive<Answer>();
  const std::tuple<Frame, absl::StatusCode, const char*> cases[] = {
      {{2, {}, SampledStack{{2, one}, spin}}, kInvalid, "2 frames came with 256 bytes"},
      {{2, {}, SampledStack{{0, {}}, spin}}, kInvalid, "at least one frame"},
      {{2, {}, SampledStack{{1, one}, SampleList{9, Range{0, 1}}}},
       kInvalid,
       "set 9 is not attached"},
      {{2, {}, SampledStack{{1, one}, SampleList{1, Range{3, 1}}}},
       kInvalid,
       "there is no reticle 3"},
      {{2, {}, SampledStack{{1, one}, SampleList{1, Range{0, 513}}}},
       kPastLimit,
       "--max-message-bytes"}};
  for (const auto& [frame, code, text] : cases) {
    client->Send(frame);
    EXPECT_TRUE(Fails(client->Receive<Answer>().status, code, text));
  }
  client->Send(Frame{3, {}, SampledStack{{1, one}, spin}});
  client->SendSpin(4, nullptr, 3);
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(other, set_, 3));
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(scene_, set_, 3));
}

TEST_F(Stacks, RunInSlicesBetweenOtherSessionsFrames) {
  options.lanes = 1;
  backend.settings.turn_work = backend.settings.batch_work = 20 * kTilePixels;
  const auto large = Ready(set_);
  const auto small = Ready(set_);
  std::vector<std::byte> pixels;
  std::vector<uint64_t> expected;
  for (int frame = 0; frame < 29; ++frame) {
    const HostScene scene = RandomScene(random_, {8, 8}, PixelType::kFloat32);
    std::ranges::copy(scene.Pack(scene.whole()), std::back_inserter(pixels));
    std::ranges::copy(SpinBits(scene, set_, 31), std::back_inserter(expected));
  }
  backend.Shut();
  large->Send(Frame{1, {}, SampledStack{{29, Own(pixels)}, SampleList{1, Range{0, 31}}}});
  backend.AwaitWaiting();
  small->SendSpin(2, &scene_, 1);
  backend.Open();
  EXPECT_EQ(Bits(large->Receive<Answer>().radiances), expected);
  EXPECT_EQ(Bits(small->Receive<Answer>().radiances), SpinBits(scene_, set_, 1));
  const std::vector<GatedBackend::Seen> batches = backend.batches();
  ASSERT_GT(batches.size(), 5);
  EXPECT_THAT(batches[1].samples, testing::ElementsAre(1));
}

}  // namespace
}  // namespace reticle::test
