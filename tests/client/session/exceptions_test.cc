// Calls that end early: by an exception from the caller's own functions, or by withdrawal.
// The failover scenarios have more.

#include <array>
#include <deque>

#include "tests/client/remote/scripted_network.h"
#include "tests/client/session/session_test.h"

namespace reticle::test {
namespace {

TEST_P(Sessions, LoaderThatThrowsInMidUploadLeavesTheSessionUsable) {
  if (HasLocalMember()) GTEST_SKIP();
  const Shape shape{512, 512};
  bool throws = false;
  const ReticleSet set =
      Must(ReticleSet::FromLoader(shape, 3, [&](int32_t index, std::span<float> pixels) {
        if (index == 2 && std::exchange(throws, false)) throw Thrown();
        std::ranges::fill(pixels, index);
        return absl::OkStatus();
      }));
  Session session = Open({.scene = {1, 1}, .edge = Edge::kZero});
  throws = true;
  EXPECT_THROW(session.Attach(set).IgnoreError(), Thrown);
  const std::vector<float> scene = {2};
  EXPECT_THAT(Must(session.Process(scene, Samples::Spin(Must(session.Attach(set)), 0, 3))),
              testing::ElementsAre(0, 2, 4));
}

TEST(InPlace, StackCanBeInterruptedBetweenPartsThatAreOneStepEach) {
  bool throws = false;
  const auto between_steps = [&] {
    if (throws) throw Thrown();
  };
  const Client client = Must(StartEmbedded({.backend = "cpu", .between_steps = between_steps}));
  Session session = Must(client.Open({.scene = {1, 1}}));
  const std::vector one{1.0F};
  const Samples samples =
      Samples::Spin(Must(session.Attach(Must(ReticleSet::FromPixels({1, 1}, one)))), 0, 1);
  int blocks = 0;
  double radiance = 0;
  const Stack::NextBlock next = [&] {
    return ++blocks > 3 ? Stack::Block{}
                        : Stack::Block{std::as_bytes(std::span(one)), {&radiance, 1}};
  };
  throws = true;
  EXPECT_THROW(session.ProcessStack({PixelType::kFloat32, next}, samples).IgnoreError(), Thrown);
  EXPECT_EQ(blocks, 2);
  EXPECT_THAT(Must(session.Process(one, samples)), testing::ElementsAre(1));
}

TEST_P(Sessions, StackWhoseTakerThrowsLeavesTheSessionUsable) {
  Session session = Open({.scene = {16, 16}}, {.message_bytes = 4096});
  const Samples samples = Samples::Spin(
      Must(session.Attach(Must(ReticleSet::FromPixels({16, 16}, std::vector<float>(256, 1))))), 0,
      1);
  const TakeRows take = [](int64_t, int64_t, std::span<const double>) -> absl::Status {
    throw Thrown();
  };
  {
    const std::vector<float> frames(size_t{40} * 256, 1);
    EXPECT_THROW(session.ProcessStack(frames, samples, take).IgnoreError(), Thrown);
  }
  const std::vector<float> scene(256, 2);
  EXPECT_THAT(Must(session.Process(scene, samples)), testing::ElementsAre(512));
}

TEST_P(Sessions, WithdrawnFramesGetNoAnswerAndTheRestKeepTheirs) {
  Session session = Open({.scene = {1, 1}});
  const Samples samples = Samples::Spin(
      Must(session.Attach(Must(ReticleSet::FromPixels({1, 1}, std::vector<float>{2})))), 0, 1);
  for (const int kept : {0, 2}) {
    for (const float pixel : {1, 2, 3, 4}) Must(session.Submit(std::array{pixel}, samples));
    session.Withdraw(kept == 0 ? 99 : 2);
    const std::array scene{5.0F};
    EXPECT_EQ(Must(session.Process(Scene(scene).ChangedOnlyIn({}), samples))[0], 10);
    ASSERT_EQ(session.uncollected(), kept);
    for (int frame = 1; frame <= kept; ++frame) {
      EXPECT_TRUE(session.CanCollect());
      EXPECT_EQ(Must(session.Collect())[0], 2 * frame);
    }
    EXPECT_FALSE(session.CanCollect());
  }
}

TEST_P(Sessions, StackOfBlocksFillsTheirRowsAndRefusesOneOfTheWrongSize) {
  Session session = Open({.scene = {16, 16}}, {.message_bytes = 4096});
  const Samples samples = Samples::Spin(
      Must(session.Attach(Must(ReticleSet::FromPixels({16, 16}, std::vector<float>(256, 1))))), 0,
      1);
  std::vector<float> frames(size_t{10} * 256);
  for (size_t i = 0; i < 10; ++i) frames[i * 256] = i;
  std::vector<double> rows(10);
  std::deque<Stack::Block> blocks;
  const auto add = [&](size_t first, size_t count, size_t radiances) {
    blocks.push_back({std::as_bytes(std::span(frames).subspan(first * 256, count * 256)),
                      std::span(rows).subspan(first, radiances)});
  };
  const Stack stack(PixelType::kFloat32, Stack::NextBlock([&] {
                      const Stack::Block block = blocks.front();
                      blocks.pop_front();
                      return block;
                    }));
  for (const auto& [first, count] : {std::pair(0, 7), {7, 3}, {0, 0}}) add(first, count, count);
  const std::vector<double> taken = Must(session.ProcessStack(stack, samples));
  EXPECT_THAT(rows, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(taken, rows);
  add(0, 3, 2);
  EXPECT_TRUE(Fails(session.ProcessStack(stack, samples), kInvalid, "whole frames"));
}

}  // namespace
}  // namespace reticle::test
