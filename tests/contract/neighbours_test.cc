// The neighbours of offsets between pixels share their reads, and keep the bits that each has
// alone.

#include "tests/contract/contract.h"
#include "tests/contract/templates.h"

namespace reticle::test {
namespace {

// Most of the samples lie between pixels both ways, some one way, and a few on a pixel.
PlacedSamples RandomNeighbours(Random& random, SampleList samples, SetShape set, Shape scene) {
  const auto offset = [&](int32_t side, int32_t room) {
    const double anywhere = random.Signed() * (random.OneIn(4) ? side : (room - side) / 2.0);
    return random.OneIn(5) ? std::round(anywhere) : anywhere;
  };
  for (int64_t i = 0; i < samples.count(); ++i) {
    samples.dx.push_back(offset(set.reticle.width, scene.width));
    samples.dy.push_back(offset(set.reticle.height, scene.height));
  }
  return Must(PlaceSamples(samples, set, scene, Edge::kZero, {}));
}

TEST_P(Contract, GoldenBitsBetweenPixels) {
  const HostScene scene = GoldenScene({7, 9});
  const HostSet set = GoldenSet({3, 5});
  const PlacedSamples placed = Must(PlaceSamples({0, Range{0, 3}, {0.3, 0, 0.3}, {0, -1.7, -1.7}},
                                                 set.shape, scene.shape, Edge::kError, {}));
  EXPECT_EQ(placed.placements.size(), 2 + 2 + 4);
  std::vector<double> radiances(3);
  BlendNeighbours(placed.blends, Run(scene, set, placed.placements), radiances);
  EXPECT_THAT(Bits(radiances),
              testing::ElementsAre(0xBFE2205DF9959419, 0x3FE8E48581F64577, 0x3FC6361BCDD98FA6));
}

TEST_P(Contract, NeighboursHaveTheDefinedBits) {
  Random random(1);
  for (int trial = 0; trial < 49; ++trial) {
    // The last trial has two blocks, and more tiles across than the CPU takes at once.
    const Shape reticle =
        trial < 48 ? Shape{random.Between(1, 30), random.Between(1, 420)} : Shape{490, 2200};
    const Encoding encoding = kEncodings[trial % 3];
    const HostSet set = trial % 6 == 0 ? RandomSet(random, {reticle, 2})
                                       : SparseSet(random, {reticle, 2}, encoding);
    HostScene scene =
        RandomScene(random, {reticle.height + 6, reticle.width + 9}, kPixelTypes[trial / 3 % 4]);
    if (random.OneIn(3)) Spoil(random, scene);
    const std::vector<Placement> placements =
        RandomNeighbours(random, {0, Range{0, trial < 48 ? 7 : 2}}, set.shape, scene.shape)
            .placements;
    EXPECT_EQ(Bits(Run(Upload(scene), Upload(set, encoding, random.OneIn(2)), placements)),
              Bits(DefinedRadiances(scene, set, placements)))
        << "trial " << trial;
  }
}

TEST_P(Templates, NeighboursAtAnAngleHaveTheBitsOfEachAlone) {
  Random random(2);
  const Shape reticle{70, 140};
  for (int trial = 0; trial < 4; ++trial) {
    const Resampling resampling =
        Prepare(RandomTemplate(random, {90, 150}), reticle, kInterpolations[trial]);
    const HostScene host = RandomScene(random, {80, 150}, kPixelTypes[trial]);
    const DeviceScene scene = Upload(host);
    const PlacedSamples placed = RandomNeighbours(random, {0, Angles{{3, 50.5, 50.5, 50.5, -200}}},
                                                  {reticle, 0}, host.shape);
    std::vector<double> alone;
    for (size_t i = 0; i < placed.placements.size(); ++i) {
      alone.push_back(
          RunAngles(scene, resampling, {&placed.degrees[i], 1}, {&placed.placements[i], 1})[0]);
    }
    EXPECT_EQ(Bits(RunAngles(scene, resampling, placed.degrees, placed.placements)), Bits(alone));
  }
}

}  // namespace
}  // namespace reticle::test
