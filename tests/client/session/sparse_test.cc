// Sparse sets, and frames with offsets of their own, through a Session on any transport.
#include "tests/support/sparse.h"

#include <cmath>

#include "tests/client/session/session_test.h"

namespace reticle::test {
namespace {

ReticleSet AsSparse(const HostSet& set) {
  std::vector<SparsePixel> pixels;
  const auto [height, width] = set.shape.reticle;
  for (auto i = static_cast<int32_t>(set.shape.pixels()) - 1; i >= 0; --i) {
    if (set.pixels[i] != 0)
      pixels.push_back({i / width / height, i / width % height, i % width, set.pixels[i]});
  }
  return Must(ReticleSet::FromSparse(set.shape.reticle, set.shape.count, pixels));
}

// Squares of 3 x 3 ones, evenly spread.
ReticleSet Spots(Shape shape, int32_t count) {
  const std::vector<double> ones(9, 1);
  std::vector<Patch> patches;
  for (int32_t i = 1; i <= count; ++i)
    patches.push_back(
        {{4 + i * 97 % (shape.height - 11), 4 + i * 389 % (shape.width - 11), 3, 3}, ones});
  return Must(ReticleSet::FromPatches(shape, patches));
}

// The rows of frames that are each sent alone, with their offsets added to the samples'.
template <typename T>
std::vector<uint64_t> OneByOne(Session& session, const std::vector<T>& frames,
                               const Samples& samples, std::span<const SubpixelOffset> offsets) {
  std::vector<double> rows;
  const size_t each = session.options().scene.pixels();
  for (size_t i = 0; i < frames.size() / each; ++i) {
    std::vector<SubpixelOffset> sums = samples.subpixel_offsets;
    for (SubpixelOffset& sum : sums) {
      if (!offsets.empty()) sum = {sum.dx + offsets[i].dx, sum.dy + offsets[i].dy};
    }
    std::ranges::copy(
        Must(session.Process(std::span(frames).subspan(i * each, each), samples.At(sums))),
        std::back_inserter(rows));
  }
  return Bits(rows);
}

SubpixelOffset RandomOffset(Random& random, int kind) {
  const auto along = [&] {
    const double whole = random.Between(-4, 4);
    if (kind == 0) return whole;
    // These are about to round one way or the other.
    if (kind == 1) return whole + random.Between(-2, 2) * 0x1p-33 + random.Between(0, 1) * 0.5;
    return random.OneIn(4) ? whole : whole + random.Signed();
  };
  return {along(), along()};
}

TEST_P(Sessions, SparseAndDenseSetsHaveTheSameBitsWithAndWithoutFrameOffsets) {
  Random random(1);
  for (int trial = 0; trial < 18; ++trial) {
    SCOPED_TRACE(trial);
    const Shape shape{random.Between(8, 70), random.Between(30, 300)};
    Session session = Open({.scene = shape,
                            .edge = Edge::kZero,
                            .missing = trial % 4 == 0 ? Missing::kSkip : Missing::kNan});
    const HostSet set = MostlyZeroSet(random, {trial % 2 == 0 ? shape : Shape{7, 12}, 6});
    const SetId dense = Attach(session, set);
    const SetId sparse = Must(session.Attach(AsSparse(set)));
    const int count = trial % 5 == 0 ? 1 : 35;
    std::vector<float> frames = random.Pixels<float>(count * shape.pixels());
    for (int i = 0; i < 10; ++i)
      frames[random.Between(0, static_cast<int32_t>(frames.size()) - 1)] = NAN;
    std::vector<SubpixelOffset> at(8, RandomOffset(random, trial % 3));
    at[6] = RandomOffset(random, trial % 3);
    at[7] = trial == 4 ? SubpixelOffset{1e300, -4e6} : RandomOffset(random, trial % 3);
    // This offset is whole once it is rounded, but may tip the rounding of a sum.
    if (trial == 7) at.assign(8, {1e-10, 3 - 1e-10});
    std::vector<SubpixelOffset> drift(count);
    for (SubpixelOffset& offset : drift) offset = RandomOffset(random, trial / 3 % 3);

    Samples samples = Samples::Spin(dense, 0, 8).At(at);
    const std::vector<uint64_t> still = OneByOne(session, frames, samples, {});
    const std::vector<uint64_t> drifting = OneByOne(session, frames, samples, drift);
    for (const SetId id : {dense, sparse}) {
      samples.set = id;
      ASSERT_EQ(OneByOne(session, frames, samples, drift), drifting);
      ASSERT_EQ(Bits(Must(session.ProcessStack(frames, samples))), still);
      ASSERT_EQ(Bits(Must(session.ProcessStack(Stack(frames).At(drift), samples))), drifting);
    }
  }
}

TEST_P(Sessions, FrameOffsetsServeExactAnglesAndLongStacks) {
  Random random(2);
  Session session = Open({.scene = {12, 12}, .type = PixelType::kUint8});
  const SetId set = Must(
      session.Attach(Must(ReticleSet::FromPixels({4, 4}, random.Pixels<float>(16))), {.count = 3}));
  // The samples alone would leave the scene. There are more frames than one message has offsets
  // for.
  constexpr int kFrames = 20'000;
  const std::vector<uint8_t> some = random.Pixels<uint8_t>(int64_t{20} * 144);
  std::vector<uint8_t> frames;
  std::vector<SubpixelOffset> drift;
  for (int i = 0; i < kFrames; ++i) {
    drift.push_back({i % 20 * 0.3 - 1003, i % 4 - 1.0});
    if (i % 20 == 0) frames.insert(frames.end(), some.begin(), some.end());
  }
  for (const Samples& samples : {Samples::AtAngles(set, {10, 33}).At({{1000, 0}, {1000.1, 1}}),
                                 Samples::Spin(set, 0, 2).At({{1000, 0}, {1000, 0}})}) {
    const std::vector<uint64_t> expected = OneByOne(session, some, samples, drift);
    const std::vector<uint64_t> rows =
        Bits(Must(session.ProcessStack(Stack(frames).At(drift), samples)));
    ASSERT_EQ(rows.size(), 2 * kFrames);
    for (size_t i = 0; i < rows.size(); ++i) ASSERT_EQ(rows[i], expected[i % 40]) << i;
  }
}

TEST_P(Sessions, FrameOffsetsServeMoreSamplesThanABackEndBlendsAtOnce) {
  Random random(4);
  Session session = Open({.scene = {3, 4}, .edge = Edge::kZero});
  std::vector<SubpixelOffset> at(40'000, {0.25, 0});
  std::fill_n(at.rbegin(), 100, SubpixelOffset{-1, 0.5});
  const Samples samples =
      Samples::Spin(Attach(session, RandomSet(random, {{3, 4}, 7})), 0, 40'000).At(at);
  const std::vector<float> frames = random.Pixels<float>(24);
  const std::vector<SubpixelOffset> drift{{0.5, -0.25}, {0.75, 1}};
  EXPECT_EQ(Bits(Must(session.ProcessStack(Stack(frames).At(drift), samples))),
            OneByOne(session, frames, samples, drift));
}

TEST_P(Sessions, StacksSendOnlyThePartsThatMasksRead) {
  Random random(3);
  // The second is too large for a stack's message.
  for (const auto& [shape, count] : {std::pair(Shape{500, 600}, 16), {{2100, 2100}, 3}}) {
    const std::vector<uint16_t> frames = random.Pixels<uint16_t>(count * shape.pixels());
    std::vector<SubpixelOffset> drift;
    for (int i = 0; i < count; ++i) drift.push_back({i * 0.25, -i % 3 * 1.0});
    const ReticleSet spots = Spots(shape, shape.height > 500 ? 2 : 20);
    const auto load = [&](int32_t index, std::span<float> out) { return spots.Load(index, out); };
    std::vector<std::vector<uint64_t>> results;
    for (const ReticleSet& set :
         {spots, Must(ReticleSet::FromLoader(shape, spots.count(), load))}) {
      Session session = Open({.scene = shape, .type = PixelType::kUint16, .edge = Edge::kZero});
      const Samples samples = Samples::Spin(Must(session.Attach(set)), 0, set.count()).At(0, 0);
      results.push_back(Bits(Must(session.ProcessStack(Stack(frames).At(drift), samples))));
      // A lone frame of a dense set goes whole to a GPU in this process.
      if (set.is_sparse() || shape.height == 500) {
        EXPECT_LT(session.status().frame_bytes, std::ssize(frames) * 2 / 20);
      }
      EXPECT_EQ(session.status().upload_bytes < 2000, set.is_sparse());
      EXPECT_EQ(results.back(), OneByOne(session, frames, samples, drift));
    }
    EXPECT_EQ(results[0], results[1]);
  }
}

TEST_P(Sessions, SparseSetMayBeAsLargeAsASceneAndOnlyItsPixelsMustStayInside) {
  Session session = Open({.scene = {20, 20}}, {.scene_pixels = 400, .reticle_pixels = 10});
  EXPECT_TRUE(Fails(session.Attach(Spots({20, 21}, 1)), kPastLimit, "pixels in a sparse reticle"));
  const std::vector<SparsePixel> pixels = {{1, 5, 17, 2}, {0, 9, 9, 1}, {1, 5, 17, 0.5}};
  const SetId set = Must(session.Attach(Must(ReticleSet::FromSparse({20, 20}, 3, pixels))));
  const std::vector<float> frames(1200, 2);
  const Samples all = Samples::Spin(set, 0, 3);
  const auto moved = [&](SubpixelOffset last) {
    const std::vector<SubpixelOffset> drift = {{0, 0}, {1.5, 5}, last};
    return session.ProcessStack(Stack(frames).At(drift), all);
  };
  EXPECT_THAT(Must(moved({2, -10})), testing::ElementsAre(2, 5, 0, 2, 5, 0, 2, 5, 0));
  EXPECT_TRUE(
      Fails(moved({2.5, 0}), kInvalid,
            "frame 2: sample 1: at dx = 2.5, dy = 0 the open part of reticle 1 leaves the 20 "
            "x 20 scene; dx may be -17 to 2 and dy -14 to 5"));
  EXPECT_TRUE(Fails(moved({0, NAN}), kInvalid, "frame 2: its dy is nan"));
  EXPECT_TRUE(Fails(moved({2e6, 0}), kInvalid, "frame 2: its dx is 2e+06; a frame's offset may"));
  const std::vector<SubpixelOffset> two(2);
  EXPECT_TRUE(Fails(session.ProcessStack(Stack(frames).At(two), all), kInvalid, "for 3 frames"));
  const std::span scene = std::span(frames).first(400);
  EXPECT_TRUE(Fails(session.Process(scene, all.At(0, 6)), kInvalid, "open part of reticle 1"));
  const Layer layer{set};
  EXPECT_TRUE(Fails(session.Process(Scene(scene).With({&layer, 1}), all), kInvalid,
                    "a sparse set cannot be drawn"));
}

TEST_P(Sessions, PatchOverTheEdgeIsCutOffOnlyWhereEdgesAreZero) {
  const std::vector<double> values = {0, 1, 0, 2};
  const std::vector<Patch> patches = {{{0, -1, 2, 2}, values}, {{2, 1, 2, 2}, values}};
  const ReticleSet set = Must(ReticleSet::FromPatches({3, 3}, patches));
  EXPECT_TRUE(
      Fails(Open({.scene = {3, 3}}).Attach(set), kInvalid, "the patch of reticle 1 leaves"));
  Session session = Open({.scene = {3, 3}, .edge = Edge::kZero});
  const std::vector<float> scene = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  EXPECT_THAT(Must(session.Process(scene, Samples::Spin(Must(session.Attach(set)), 0, 2))),
              testing::ElementsAre(9, 9));
}

TEST(SparseSets, BadPixelsNameTheirReticle) {
  const auto make = [](std::vector<SparsePixel> pixels) {
    return ReticleSet::FromSparse({2, 3}, 2, pixels);
  };
  EXPECT_TRUE(Fails(make({{2, 0, 0, 1}}), kInvalid, "there is no reticle 2"));
  EXPECT_TRUE(Fails(make({{1, 0, 3, 1}}), kInvalid, "reticle 1, row 0, column 3 is outside"));
  EXPECT_TRUE(Fails(make({{1, INT32_MIN, 0, 1}}), kInvalid, "is outside the shape, 2 x 3"));
  EXPECT_TRUE(Fails(make({{1, 1, 2, 3e38}, {1, 1, 2, 3e38}}), kInvalid, "row 1, column 2 is inf"));
  // Pixels that cancel, or round to 0, are not there.
  const ReticleSet set = Must(make({{1, 1, 1, 4}, {0, 0, 0, 1}, {0, 0, 0, -1}, {0, 1, 0, 1e-60}}));
  EXPECT_THAT(set.NonzeroPixels(), testing::ElementsAre(SparsePixel{1, 1, 1, 4}));
  EXPECT_EQ(set.digest(), Must(make({{1, 1, 1, 4}})).digest());
  // These two are sent as the same bytes.
  EXPECT_NE(
      Must(ReticleSet::FromSparse({2, 2}, 1, std::vector<SparsePixel>{{0, 0, 0, 3}})).digest(),
      Must(ReticleSet::FromPixels({2, 2}, std::vector<float>{0, 3, 0, 0})).digest());

  const std::vector<double> values = {1, NAN};
  const auto patch = [&](Rect place) {
    return ReticleSet::FromPatches({2, 3}, std::vector<Patch>{{}, {place, values}});
  };
  EXPECT_TRUE(Fails(patch({0, 2, 1, 2}), kInvalid, "reticle 1, row 0, column 3 is nan"));
  EXPECT_TRUE(Fails(patch({0, 0, 2, 2}), kInvalid, "reticle 1 has 2 pixels, not 2 x 2"));
}

}  // namespace
}  // namespace reticle::test
