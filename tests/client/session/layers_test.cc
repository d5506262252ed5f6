// Layers and missing pixels through a Session, whichever transport carries it.

#include <cfenv>
#include <deque>

#include "tests/client/session/session_test.h"
#include "tests/support/sparse.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;

TEST_P(Sessions, LayersLastOneFrameAndComposeShowsThem) {
  Session session = Open({.scene = {2, 3}, .type = PixelType::kUint8});
  const SetId ones = Attach(session, FlatSet({{2, 3}, 1}, 1));
  const SetId dots = Attach(session, {{{1, 1}, 2}, {0.5, 8}});
  const Samples all = Samples::Spin(ones, 0, 1);
  const std::vector<uint8_t> scene = {1, 2, 3, 4, 5, 6};
  const Layer layers[] = {{.set = dots, .index = 1, .dx = 0.25},
                          {.set = dots, .dx = 1, .dy = -1, .mode = LayerMode::kOcclude}};
  EXPECT_THAT(Must(session.Compose(Scene(scene).With(layers))), ElementsAre(1, 8, 5, 4, 5, 3));
  EXPECT_THAT(Must(session.Process(Scene(scene).With(layers), all)), ElementsAre(26));
  EXPECT_THAT(Must(session.Process(scene, all)), ElementsAre(21));
  EXPECT_THAT(Must(session.Compose(Scene::Dark().With(layers))), ElementsAre(0, 6, 2, 0, 0, 0));
  EXPECT_THAT(Must(session.Process(Scene::Dark(), all)), ElementsAre(0));
  EXPECT_THAT(Must(session.Compose(scene)), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_P(Sessions, LayersHaveTheBitsOfSendingTheComposedScene) {
  Random random(1);
  const Shape shape{40, 300};
  for (const PixelType type : kPixelTypes) {
    // Small messages split both the scene on its way out and the composed one on its way back.
    const Client client = Start({.message_bytes = 8192});
    Session session = Must(client.Open({.scene = shape, .type = type, .edge = Edge::kZero}));
    const HostSet reticles = RandomSet(random, {{30, 260}, 3});
    const SetId wheel = Attach(session, reticles);
    const SetId sets[] = {
        wheel, Attach(session, SparseSet(random, {{64, 64}, 3}, Encoding::kBits)),
        Attach(session, SparseSet(random, {{64, 64}, 3}, Encoding::kBytes)),
        Must(session.Attach(Must(ReticleSet::FromPixels({9, 9}, random.Pixels<float>(81))),
                            {.count = 3}))};
    Session plain =
        Must(client.Open({.scene = shape,
                          .type = type == PixelType::kFloat64 ? type : PixelType::kFloat32,
                          .edge = Edge::kZero}));
    const SetId plain_wheel = Attach(plain, reticles);

    HostScene scene = RandomScene(random, shape, type);
    std::vector<Layer> layers(6, {wheel});
    std::deque<std::vector<double>> expected;
    std::vector<std::function<void()>> submits;
    for (int frame = 0; frame < 12; ++frame) {
      if (frame % 3 == 0) scene.Scramble(random, RandomRect(random, shape));
      layers[frame % 6] = {
          sets[frame % 4],       frame % 3,
          random.Signed() * 150, random.Signed() * 20,
          random.Signed() * 180, 1 + random.Signed() * 0.7,
          random.Signed(),       frame % 5 == 0 ? LayerMode::kOcclude : LayerMode::kAdd};
      const SubpixelOffset at{random.Signed() * 30, random.Signed() * 9};
      const std::vector<std::byte> pixels = scene.Pack(scene.whole());
      const HostScene composed{shape, type == PixelType::kFloat64 ? type : PixelType::kFloat32,
                               Must(session.Compose(Scene(type, pixels).With(layers)))};
      expected.push_back(Must(plain.Process({composed.type, composed.Pack(composed.whole())},
                                            Samples::Spin(plain_wheel, 0, 3).At(at.dx, at.dy))));
      submits.emplace_back([=, &session] {
        Must(session.Submit(Scene(type, pixels).With(layers),
                            Samples::Spin(wheel, 0, 3).At(at.dx, at.dy)));
      });
    }
    for (const auto& submit : submits) submit();
    for (const auto& radiances : expected)
      EXPECT_EQ(Bits(Must(session.Collect())), Bits(radiances));
  }
}

TEST_P(Sessions, BadLayersAreNamedAndLoseNothing) {
  Session session = Open({.scene = {1, 1}}, {.layers_per_frame = 2});
  const SetId one = Attach(session, FlatSet({{1, 1}, 1}, 1));
  const SetId released = Attach(session, FlatSet({{1, 1}, 1}, 2));
  Must(session.Release(released));
  const auto submit = [&](const std::vector<Layer>& layers) {
    return session.Submit(Scene::Dark().With(layers), Samples::Spin(one, 0, 1));
  };
  Must(submit({{.set = one, .gain = 5}}));
  EXPECT_TRUE(Fails(
      submit({{one}, {released}}), kInvalid,
      "layer 1: set " + std::to_string(static_cast<uint32_t>(released)) + " is not attached"));
  EXPECT_TRUE(Fails(submit({{one, 1}}), kInvalid, "layer 0: there is no image 1"));
  EXPECT_TRUE(Fails(submit({{.set = one, .dx = NAN}}), kInvalid, "layer 0: dx is nan"));
  EXPECT_TRUE(Fails(submit({{.set = one, .scale = 65}}), kPastLimit, "a scale of 65"));
  EXPECT_TRUE(Fails(submit({{one}, {one}, {one}}), kPastLimit, "3 layers in a frame"));
  const Layer bad{one, 7};
  EXPECT_TRUE(Fails(session.Compose(Scene::Dark().With({&bad, 1})), kInvalid, "no image 7"));
  EXPECT_EQ(session.uncollected(), 1);
  EXPECT_THAT(Must(session.Compose(Scene::Dark())), ElementsAre(0));
  EXPECT_THAT(Must(session.Collect()), ElementsAre(5));
}

TEST_P(Sessions, LayersAndBlendsIgnoreTheCallersRoundingMode) {
  Random random(2);
  const HostSet set = RandomSet(random, {{20, 20}, 1});
  const auto run = [&](int mode) {
    Session session = Open({.scene = {30, 30}});
    const SetId id = Attach(session, set);
    const Layer layer{id, 0, 0.1, -0.7, 33, 0.7, 0.3};
    const Samples samples = Samples::Spin(id, 0, 1).At(1.1, -0.3);
    std::fesetround(mode);
    const auto radiances = session.Process(Scene::Dark().With({&layer, 1}), samples);
    std::fesetround(FE_TONEAREST);
    return Bits(Must(radiances));
  };
  EXPECT_EQ(run(FE_UPWARD), run(FE_TONEAREST));
}

TEST_P(Sessions, SkippedNansCountAsZeroBeforeLayersAndInStacks) {
  const std::vector<float> frames = {1, NAN, 4, NAN, 2, INFINITY};
  const std::span first = std::span(frames).first(3);
  for (const Missing missing : {Missing::kNan, Missing::kSkip}) {
    Session session = Open({.scene = {1, 3}, .missing = missing});
    const SetId set = Attach(session, {{{1, 3}, 1}, {1, 2, 1}});
    const Samples samples = Samples::Spin(set, 0, 1);
    const Layer layer{.set = set, .dx = 1};
    const auto expect = [&](const std::vector<double>& got, std::vector<double> skipping,
                            std::vector<double> otherwise) {
      EXPECT_EQ(Bits(got), Bits(missing == Missing::kSkip ? skipping : otherwise));
    };
    expect(Must(session.Process(first, samples)), {5}, {NAN});
    expect(Must(session.Compose(Scene(first).With({&layer, 1}))), {1, 1, 6}, {1, NAN, 6});
    expect(Must(session.ProcessStack(frames, samples)), {5, INFINITY}, {NAN, NAN});
  }
}

}  // namespace
}  // namespace reticle::test
