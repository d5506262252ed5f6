// The adjoint, whichever transport carries it.

#include "tests/client/session/session_test.h"
#include "tests/support/reference.h"
#include "tests/support/sparse.h"

namespace reticle::test {
namespace {

Samples SamplesOf(SetId set, std::span<const HostSample> listed) {
  Samples samples{set};
  for (const HostSample& sample : listed) {
    samples.indices.push_back(sample.reticle);
    samples.subpixel_offsets.push_back({sample.dx, sample.dy});
  }
  return samples;
}

long double Dot(std::span<const double> a, std::span<const double> b) {
  long double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += static_cast<long double>(a[i]) * b[i];
  return sum;
}

template <typename T>
std::vector<T> Magnitudes(std::vector<T> values) {
  for (T& value : values) value = std::abs(value);
  return values;
}

TEST_P(Sessions, AdjointHasTheDefinedBitsHoweverItIsCut) {
  Random random(1);
  // With the smaller messages, a part is two images, some rows of one, or half a row.
  for (const int32_t message_bytes : {1 << 20, 4096}) {
    const Client client = Start({.message_bytes = message_bytes});
    for (const Shape scene : {Shape{7, 20}, Shape{30, 41}, Shape{2, 700}}) {
      Session session = Must(client.Open({scene, PixelType::kUint8, Edge::kZero}));
      const HostSet set = RandomSet(random, {{5, 18}, 4});
      const std::vector<HostSample> listed = RandomHostSamples(random, 30, set.shape, scene);
      const std::vector<double> weights = random.Pixels<double>(int64_t{5} * 30);
      EXPECT_EQ(Bits(Must(session.Adjoint(weights, SamplesOf(Attach(session, set), listed)))),
                Bits(DefinedAdjoint(weights, set, listed, scene)));
      int64_t images = 0;
      for (const auto& [address, count] : session.status().frames_on) images += count;
      EXPECT_EQ(images, 5);
    }
  }
}

TEST_P(Sessions, AdjointOfManyRowsOrTermsOrPixelsHasTheDefinedBits) {
  Random random(2);
  const Client client = Start();
  for (const auto& [scene, count, rows] : {std::tuple(Shape{2, 3}, 2, 40'000),
                                           {{6, 9}, 20'000, 2},
                                           {{6, 9}, 65'536, 1},
                                           {{800, 700}, 300, 2}}) {
    Session session = Must(client.Open({scene, PixelType::kUint8, Edge::kZero}));
    const HostSet set = RandomSet(random, {{2, 3}, 4});
    const std::vector<HostSample> listed = RandomHostSamples(random, count, set.shape, scene);
    const std::vector<double> weights = random.Pixels<double>(int64_t{rows} * count);
    EXPECT_TRUE(Bits(Must(session.Adjoint(weights, SamplesOf(Attach(session, set), listed)))) ==
                Bits(DefinedAdjoint(weights, set, listed, scene)))
        << ToString(scene);
  }
}

TEST_P(Sessions, AdjointIsTheTransposeOfProcess) {
  Random random(3);
  const Client client = Start();
  for (int trial = 0; trial < 16; ++trial) {
    const SetShape shape{{random.Between(1, 20), random.Between(1, 150)}, 3};
    const Shape scene{random.Between(1, 40), random.Between(1, 200)};
    Session session = Must(client.Open({scene, PixelType::kFloat64, Edge::kZero}));
    const bool at_angles = trial % 4 == 3;
    const HostSet set = at_angles        ? RandomSet(random, {{20, 150}, 1})
                        : trial % 4 == 2 ? MostlyZeroSet(random, shape)
                                         : SparseSet(random, shape, kEncodings[trial % 3]);
    const std::vector<HostSample> listed = RandomHostSamples(random, 40, shape, scene);
    const std::vector<double> degrees = random.Pixels<double>(40);
    const auto attach = [&](const std::vector<float>& pixels) {
      const ReticleSet made = Must(ReticleSet::FromPixels(set.shape.reticle, pixels));
      Samples samples =
          SamplesOf(Must(at_angles ? session.Attach(made, {{11, 70}, 0, Interpolation::kBilinear})
                                   : session.Attach(made)),
                    listed);
      for (size_t i = 0; at_angles && i < degrees.size(); ++i)
        samples.degrees.push_back(360 * degrees[i]);
      return samples;
    };
    const std::vector<double> x = random.Pixels<double>(scene.pixels());
    const std::vector<double> y = random.Pixels<double>(40);
    const Samples samples = attach(set.pixels);
    const long double magnitude =
        Dot(Must(session.Process(Magnitudes(x), attach(Magnitudes(set.pixels)))), Magnitudes(y));
    EXPECT_LE(std::abs(Dot(Must(session.Process(x, samples)), y) -
                       Dot(x, Must(session.Adjoint(y, samples)))),
              1e-13 * magnitude)
        << trial;
  }
}

TEST_P(Sessions, AdjointLeavesTheSceneAndUncollectedFramesAsTheyWere) {
  Random random(4);
  Session session = Open({{40, 130}, PixelType::kFloat64});
  const Samples samples = Samples::Spin(Attach(session, RandomSet(random, {{40, 130}, 2})), 0, 2);
  const std::vector<double> scene = random.Pixels<double>(int64_t{40} * 130);
  const std::vector<double> before = Must(session.Process(scene, samples));
  Must(session.Submit(Scene(scene).ChangedOnlyIn({}), samples));
  Must(session.Adjoint(before, samples));
  EXPECT_EQ(Must(session.Process(Scene(scene).ChangedOnlyIn({}), samples)), before);
  EXPECT_EQ(Must(session.Collect()), before);
}

TEST_P(Sessions, AdjointOfNoSamplesIsDark) {
  Session session = Open({.scene = {1, 2}});
  const SetId set = Attach(session, FlatSet({{1, 1}, 1}, 1));
  std::vector<double> images(4, -1);
  Must(session.Adjoint({}, Samples::Spin(set, 0, 0), images));
  EXPECT_THAT(images, testing::Each(0));
  EXPECT_THAT(Must(session.Adjoint({}, Samples::Spin(set, 0, 1))), testing::IsEmpty());
}

TEST_P(Sessions, AdjointRefusesBadInputByNameAndWritesNothing) {
  Session session = Open({.scene = {2, 2}});
  const SetId set = Attach(session, FlatSet({{2, 2}, 3}, 1));
  const Samples three = Samples::Spin(set, 0, 3);
  std::vector<double> images(8, -1);
  const std::tuple<std::vector<double>, Samples, const char*> cases[] = {
      {{1, 2, 3, 4}, three, "4 weights for 3 samples"},
      {{1}, Samples::Spin(set, 0, 0), "1 weights for 0 samples"},
      {{1, 2, 3}, three, "room for 8 pixels, and not for an image of 2 x 2 for each of 1 rows"},
      {{1, 2, 3, 4, NAN, 6}, three, "row 1: the weight of sample 1 is nan"},
      {{1, 2, -INFINITY, 4, 5, 6}, three, "row 0: the weight of sample 2 is -inf"},
      {{1, 2, 3, 4, 5, 6}, three.At(1, 0), "sample 0: at dx = 1, dy = 0"},
      {{1, 2}, Samples::Conical(set, {3}), "there is no reticle 3"},
      {{1, 2}, Samples::AtAngles(set, {1}), "made from a template"},
      {{1, 2}, Samples::Spin(SetId{0}, 0, 1), "not attached"}};
  for (const auto& [weights, samples, text] : cases) {
    EXPECT_TRUE(Fails(session.Adjoint(weights, samples, images), kInvalid, text));
    EXPECT_THAT(images, testing::Each(-1));
  }
  EXPECT_THAT(Must(session.Adjoint(std::vector{1.0, 2.0, 3.0}, three)), testing::Each(6));

  Session large = Open({.scene = {2048, 2048}, .type = PixelType::kUint8});
  const Samples one = Samples::Spin(Attach(large, FlatSet({{1, 1}, 1}, 1)), 0, 1);
  EXPECT_TRUE(Fails(large.Adjoint(std::vector<double>(1 << 20), one).status(), kPastLimit,
                    "1048576 images of 2048 x 2048 do not fit"));
}

}  // namespace
}  // namespace reticle::test
