// Offsets between pixels through a Session, whichever transport carries it.

#include "core/numerics/summation.h"
#include "tests/client/session/session_test.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;

// The definition in docs/numerics.md, from the session's answers at whole offsets.
std::vector<double> Blended(Session& session, const Scene& scene, const Samples& samples) {
  std::vector<double> radiances;
  for (size_t i = 0; i < samples.subpixel_offsets.size(); ++i) {
    const double dx = std::nearbyint(samples.subpixel_offsets[i].dx * 0x1p32) / 0x1p32;
    const double dy = std::nearbyint(samples.subpixel_offsets[i].dy * 0x1p32) / 0x1p32;
    const auto x = static_cast<int32_t>(std::floor(dx));
    const auto y = static_cast<int32_t>(std::floor(dy));
    const auto whole = [&](Offset at) {
      return Must(session.Process(
          scene, samples.degrees.empty()
                     ? Samples::Conical(samples.set, {samples.indices[i]}, {at})
                     : Samples::AtAngles(samples.set, {samples.degrees[i]}, {at})))[0];
    };
    const auto blend = [](double t, double a, double b) {
      return t == 0 ? a : (1 - t) * a + t * b;
    };
    radiances.push_back(blend(dy - y, blend(dx - x, whole({x, y}), whole({x + 1, y})),
                              blend(dx - x, whole({x, y + 1}), whole({x + 1, y + 1}))));
  }
  return radiances;
}

TEST_P(Sessions, OffsetsBetweenPixelsBlendTheirNeighboursInFramesAndStacks) {
  Random random(1);
  constexpr Shape kShape{30, 150};
  Session session = Open({.scene = kShape, .edge = Edge::kZero});
  const SetId set = Must(session.Attach(
      Must(ReticleSet::FromPixels({20, 140}, random.Pixels<float>(2800))), {.count = 4}));
  // A run at one offset, single ones, one on a pixel each way, and one that hangs over the edge.
  const std::vector<SubpixelOffset> offsets = {{0.3, -0.1}, {0.3, -0.1}, {0.3, -0.1},   {-2.5, 1},
                                               {3, 0.999},  {1, 1},      {-144.5, 24.5}};
  const std::vector<float> frames = random.Pixels<float>(5 * kShape.pixels());
  for (const Samples& samples : {Samples::Conical(set, {0, 1, 2, 3, 3, 1, 0}).At(offsets),
                                 Samples::AtAngles(set, {1, 2, 2, 40, 50, 60, 70}).At(offsets)}) {
    std::vector<double> rows;
    for (int64_t frame = 0; frame < 5; ++frame) {
      const std::span scene = std::span(frames).subspan(frame * kShape.pixels(), kShape.pixels());
      const std::vector<double> expected = Blended(session, scene, samples);
      EXPECT_EQ(Bits(Must(session.Process(scene, samples))), Bits(expected));
      rows.insert(rows.end(), expected.begin(), expected.end());
    }
    EXPECT_EQ(Bits(Must(session.ProcessStack(frames, samples))), Bits(rows));
  }
}

TEST_P(Sessions, LongSamplesAtAnglesKeepTheirNeighboursThroughTheParts) {
  Random random(2);
  Session session = Open({.scene = {102, 102}});
  const SetId set = Must(
      session.Attach(Must(ReticleSet::FromPixels({1500, 1500}, random.Pixels<float>(2'250'000))),
                     {{100, 100}, 0}));
  const std::vector<float> scene = random.Pixels<float>(int64_t{102} * 102);
  const Samples samples = Samples::AtAngles(set, {10, 20}).At({{0.5, -0.25}, {0, 0.5}});
  const std::vector<uint64_t> expected = Bits(Blended(session, scene, samples));
  EXPECT_EQ(Bits(Must(session.Process(scene, samples))), expected);
  EXPECT_EQ(Bits(Must(session.ProcessStack(scene, samples))), expected);
  // Each view of a frame has parts of its own.
  for (const SubpixelOffset drift : {SubpixelOffset{0.5, 0}, {0.25, -0.5}}) {
    const Samples still = Samples::AtAngles(set, {10});
    EXPECT_EQ(Bits(Must(session.ProcessStack(Stack(scene).At({&drift, 1}), still))),
              Bits(Blended(session, scene, still.At({drift}))));
  }
}

TEST_P(Sessions, LongStackBetweenPixelsHasEveryRow) {
  // Its neighbours' radiances are more than are held at once.
  constexpr int32_t kFrames = 1100;
  constexpr int32_t kSamples = 1000;
  Session session = Open({.scene = {2, 2}, .type = PixelType::kUint16});
  const SetId set = Attach(session, {{{1, 1}, 2}, {1, 2}});
  std::vector<uint16_t> frames;
  for (uint16_t i = 0; i < kFrames; ++i) frames.insert(frames.end(), {i, 0, 0, 4});
  const std::vector<double> rows =
      Must(session.ProcessStack(frames, Samples::Spin(set, 0, kSamples).At(0.5, -0.5)));
  for (int i = 0; i < kFrames * kSamples; ++i) {
    const int frame = i / kSamples;
    ASSERT_EQ(rows[i], (frame / 4.0 + 1) * (1 + i % 2)) << i;
  }
}

TEST_P(Sessions, NeighbourWithNoWeightIsNotRead) {
  Session session = Open({.scene = {1, 3}});
  const SetId set = Attach(session, FlatSet({{1, 1}, 1}, 1));
  const std::vector<float> scene = {NAN, 8, 16};
  const auto at = [&](double dx, double dy) {
    return session.Process(scene, Samples::Spin(set, 0, 1).At(dx, dy));
  };
  EXPECT_THAT(Must(at(0.25, 0)), ElementsAre(10));
  EXPECT_THAT(Must(at(std::nextafter(1.0, 2.0), 1e-300)), ElementsAre(16));
  // A tie goes to the even multiple.
  EXPECT_THAT(Must(at(-0x1p-33, 0)), ElementsAre(8));
  EXPECT_THAT(Must(at(0x3p-33, 0)), ElementsAre(8 + 0x1p-28));
  EXPECT_THAT(Bits(Must(at(-0x1p-32, 0))), ElementsAre(kCanonicalNanBits));
  EXPECT_TRUE(Fails(at(1.001, 0), kInvalid, "at dx = 1.001, dy = 0 the 1 x 1 reticle leaves"));
  EXPECT_TRUE(Fails(at(0, 0.5), kInvalid, "dy = 0.5"));
  EXPECT_TRUE(Fails(at(0, -1e300), kInvalid, "dy = -1e+300"));
  EXPECT_TRUE(Fails(at(INFINITY, 0), kInvalid, "sample 0: dx is inf"));
}

TEST_P(Sessions, BlendThatUnderflowsIsNotNegativeZero) {
  Session session = Open({.scene = {1, 2}, .type = PixelType::kFloat64});
  const SetId set = Attach(session, FlatSet({{1, 1}, 1}, 1));
  const std::vector<double> scene(2, -0x1p-1074);
  EXPECT_THAT(Bits(Must(session.Process(scene, Samples::Spin(set, 0, 1).At(0.5, 0)))),
              ElementsAre(0));
}

}  // namespace
}  // namespace reticle::test
