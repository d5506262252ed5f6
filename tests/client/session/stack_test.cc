// Stacks and sets of bytes, whichever transport carries them.

#include <thread>

#include "tests/client/session/session_test.h"

namespace reticle::test {
namespace {

// Each frame sent alone.
template <typename T>
std::vector<uint64_t> OneByOne(Session& session, const std::vector<T>& frames, Shape shape,
                               const Samples& samples) {
  std::vector<double> rows;
  for (size_t at = 0; at < frames.size(); at += shape.pixels()) {
    std::ranges::copy(Must(session.Process(std::span(frames).subspan(at, shape.pixels()), samples)),
                      std::back_inserter(rows));
  }
  return Bits(rows);
}

TEST_P(Sessions, StackHasTheBitsOfItsFramesHoweverItIsCut) {
  Random random(1);
  constexpr Shape kScene{12, 40};
  const std::vector<uint16_t> frames = random.Pixels<uint16_t>(61 * kScene.pixels());
  const HostSet set = RandomSet(random, {{9, 33}, 5});
  // With the smaller messages a part has four frames, or one whose answer fills it, or is a lone
  // frame.
  for (const int32_t message_bytes : {1 << 20, 4096}) {
    Session session =
        Open({kScene, PixelType::kUint16, Edge::kZero}, {.message_bytes = message_bytes});
    const SetId id = Attach(session, set);
    for (const Samples& samples :
         {Samples::Spin(id, 3, 7), Samples::Spin(id, 0, 0), Samples::Spin(id, 0, 300),
          Samples::Spin(id, 0, 600), Samples::Conical(id, {4, 1, 1}, {{9, 0}, {-1, 2}, {-1, 2}})}) {
      EXPECT_EQ(Bits(Must(session.ProcessStack(frames, samples))),
                OneByOne(session, frames, kScene, samples));
    }
    EXPECT_THAT(Must(session.ProcessStack(std::vector<uint16_t>(), Samples::Spin(id, 0, 2))),
                testing::IsEmpty());
  }
}

TEST_P(Sessions, StackLeavesTheSceneAndUncollectedFramesAsTheyWere) {
  Random random(2);
  // The larger frames are too large to cross a network or a bus in a stack.
  for (const Shape shape : {Shape{40, 130}, Shape{1100, 1000}}) {
    Session session = Open({shape, PixelType::kFloat64});
    const Samples samples = Samples::Spin(Attach(session, RandomSet(random, {{40, 130}, 2})), 0, 2);
    const std::vector<double> scene = random.Pixels<double>(shape.pixels());
    const std::vector<double> frames = random.Pixels<double>(2 * shape.pixels());
    const std::vector<uint64_t> rows = OneByOne(session, frames, shape, samples);
    const std::vector<double> before = Must(session.Process(scene, samples));
    Must(session.Submit(Scene(scene).ChangedOnlyIn({}), samples));
    EXPECT_EQ(Bits(Must(session.ProcessStack(frames, samples))), rows);
    EXPECT_EQ(Must(session.Process(Scene(scene).ChangedOnlyIn({}), samples)), before);
    EXPECT_EQ(Must(session.Collect()), before);
  }
}

TEST_P(Sessions, StackMayHaveAnyStrides) {
  Random random(3);
  // As MATLAB holds a scan of 3 x 2 frames of 4 x 5, and upside down.
  const std::vector<float> stored = random.Pixels<float>(4 * 5 * 3 * 2);
  std::vector<float> frames;
  for (int i = 0; i < 3 * 2 * 4 * 5; ++i)
    frames.push_back(stored[3 - i / 5 % 4 + 4 * (i % 5) + 20 * (i / 40) + 60 * (i / 20 % 2)]);
  Session session = Open({.scene = {4, 5}});
  const Samples samples = Samples::Spin(Attach(session, RandomSet(random, {{4, 5}, 2})), 0, 2);
  const Stack strided(PixelType::kFloat32, Stack::Strides{&stored[3], {{3, 80}, {2, 240}}, -4, 16});
  EXPECT_EQ(Bits(Must(session.ProcessStack(strided, samples))),
            OneByOne(session, frames, {4, 5}, samples));
}

TEST_P(Sessions, StackMayBeColumnMajor) {
  Random random(4);
  // The larger frames are too large to cross a network or a bus in a stack.
  for (const auto& [shape, count] : {std::pair(Shape{61, 135}, 20), {Shape{1100, 1000}, 3}}) {
    const auto [height, width] = shape;
    const std::vector<double> columns = random.Pixels<double>(count * shape.pixels());
    std::vector<double> frames(columns.size());
    for (int64_t i = 0; i < std::ssize(frames); ++i) {
      const int64_t at = i % shape.pixels();
      frames[i] = columns[i - at + at % width * height + at / width];
    }
    Session session = Open({shape, PixelType::kFloat64, Edge::kZero});
    const Samples spin = Samples::Spin(Attach(session, RandomSet(random, {{60, 130}, 3})), 0, 3);
    const Stack stack(
        PixelType::kFloat64,
        Stack::Strides{columns.data(), {{count, 8 * shape.pixels()}}, 8, int64_t{8} * height});
    for (const Samples& samples : {spin, spin.At(0.5, -7.25)}) {
      EXPECT_EQ(Bits(Must(session.ProcessStack(stack, samples))),
                OneByOne(session, frames, shape, samples));
    }
  }
}

TEST_P(Sessions, ReaderRunsAheadAndEitherEndCanStopTheStack) {
  // Frame f is filled with f mod 256. There are five blocks.
  constexpr Shape kScene{128, 256};
  constexpr int64_t kFrames = 600;
  Session session = Open({kScene, PixelType::kUint8});
  const Samples samples = Samples::Spin(Attach(session, FlatSet({{1, 2}, 1}, 1)), 0, 1);
  int64_t unreadable = kFrames;
  std::atomic<int> reads_elsewhere = 0;
  const auto read = [&, caller = std::this_thread::get_id()](int64_t first, int64_t count,
                                                             std::span<std::byte> pixels) {
    if (std::this_thread::get_id() != caller) ++reads_elsewhere;
    for (int64_t i = 0; i < count; ++i)
      std::memset(&pixels[i * kScene.pixels()], static_cast<int>(first + i), kScene.pixels());
    return first + count > unreadable ? absl::DataLossError("a bad disc") : absl::OkStatus();
  };
  const Stack stack(PixelType::kUint8, Stack::Reader{kFrames, read});
  int64_t taken = 0;
  int64_t enough = kFrames + 1;
  const TakeRows take = [&](int64_t first, int64_t count, std::span<const double> rows) {
    EXPECT_EQ(first, taken);
    EXPECT_EQ(std::ssize(rows), count);
    for (const double radiance : rows) EXPECT_EQ(radiance, 2 * (taken++ % 256));
    return taken >= enough ? absl::CancelledError("enough") : absl::OkStatus();
  };

  unreadable = 300;
  EXPECT_TRUE(
      Fails(session.ProcessStack(stack, samples, take), absl::StatusCode::kDataLoss, "a bad disc"));
  std::tie(unreadable, taken, enough) = std::tuple(kFrames, 0, 1);
  EXPECT_TRUE(
      Fails(session.ProcessStack(stack, samples, take), absl::StatusCode::kCancelled, "enough"));
  std::tie(taken, enough, reads_elsewhere) = std::tuple(0, kFrames + 1, 0);
  Must(session.ProcessStack(stack, samples, take));
  EXPECT_EQ(taken, kFrames);
  EXPECT_EQ(reads_elsewhere, 4);
}

TEST_P(Sessions, BadStacksAreNamed) {
  Session session = Open({.scene = {2, 2}});
  const SetId id = Attach(session, FlatSet({{2, 2}, 1}, 1));
  const std::vector<float> two(8, 1);
  const Samples spin = Samples::Spin(id, 0, 1);
  const auto strided = [&](int64_t rows, int64_t columns) {
    return Stack(PixelType::kFloat32, Stack::Strides{two.data(), {{rows, 0}, {columns, 0}}});
  };
  EXPECT_TRUE(Fails(session.ProcessStack(std::vector<float>(9), spin), kInvalid,
                    "9 pixels are not a whole number of 2 x 2"));
  EXPECT_TRUE(Fails(session.ProcessStack(std::vector<double>(8), spin), kInvalid,
                    "the frames are float64"));
  EXPECT_TRUE(
      Fails(session.ProcessStack(two, Samples::Spin(SetId{}, 0, 1)), kInvalid, "not attached"));
  EXPECT_TRUE(
      Fails(session.ProcessStack(two, Samples::Spin(id, 1, 1)), kInvalid, "there is no reticle 1"));
  EXPECT_TRUE(Fails(session.ProcessStack(two, Samples::Spin(id, 0, 65537)), kPastLimit,
                    "samples in a frame"));
  EXPECT_TRUE(Fails(session.ProcessStack(strided(2, -1), spin), kInvalid, "the length -1"));
  EXPECT_TRUE(Fails(session.ProcessStack(strided(1 << 30, 1 << 30), spin), kPastLimit,
                    "a block at a time"));
  EXPECT_THAT(Must(session.ProcessStack(two, spin)), testing::ElementsAre(4, 4));
}

TEST_P(Sessions, BytesTravelAsBytesOrBitsAndHaveTheBitsOfFloats) {
  if (HasLocalMember()) GTEST_SKIP();
  Random random(4);
  constexpr SetShape kShape{{30, 70}, 40};
  const std::vector<float> scene = random.Pixels<float>(kShape.reticle.pixels());
  for (const auto& [levels, step, bytes] : {std::tuple(1, 0, 40 * 30 * 12),
                                            {2, 255, 40 * 30 * 12},
                                            {3, 1, 40 * 30 * 70},
                                            {256, 1, 40 * 30 * 70}}) {
    std::vector<uint8_t> pixels(kShape.pixels());
    for (uint8_t& pixel : pixels)
      pixel = random.Between(0, levels - 1) * step + (levels == 1 ? 9 : 0);
    if (levels == 3) std::replace(pixels.begin(), pixels.end() - 9, 2, 0);  // The third comes late.
    std::vector<float> floats;
    for (const uint8_t pixel : pixels) floats.push_back(static_cast<float>(pixel / 255.0));

    Session session = Open({kShape.reticle}, {.message_bytes = 4099});
    const ReticleSet set = Must(ReticleSet::FromBytes(kShape.reticle, pixels, 255));
    const SetId compact = Must(session.Attach(set));
    EXPECT_NEAR(session.status().upload_bytes, bytes, 300) << levels;
    EXPECT_EQ(
        Must(session.Process(scene, Samples::Spin(compact, 0, 40))),
        Must(session.Process(scene, Samples::Spin(Attach(session, {kShape, floats}), 0, 40))));
    std::vector<float> last(kShape.reticle.pixels());
    Must(set.Load(39, last));
    EXPECT_TRUE(std::ranges::equal(last, std::span(floats).last(last.size())));
  }
  const std::vector<uint8_t> blade = {0, 3, 0, 3};
  EXPECT_TRUE(Fails(ReticleSet::FromBytes({2, 2}, blade, 0), kInvalid, "full scale of 0"));
  Session session = Open({.scene = {2, 2}});
  const SetId wheel =
      Must(session.Attach(Must(ReticleSet::FromBytes({2, 2}, blade)), {.count = 2}));
  EXPECT_THAT(Must(session.Process(std::vector<float>{1, 2, 4, 8}, Samples::Spin(wheel, 0, 2))),
              testing::ElementsAre(30, 15));
}

}  // namespace
}  // namespace reticle::test
