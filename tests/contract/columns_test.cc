// Stacks whose frames are column-major have the bits of their row-major twins.

#include "tests/contract/stacks.h"
#include "tests/contract/templates.h"

namespace reticle::test {
namespace {

void ExpectBitsOfRows(Lane& lane, std::span<const HostScene> scenes, const Scan& scan) {
  EXPECT_EQ(Bits(RunStack(lane, scenes, scan, SIZE_MAX, PixelOrder::kColumnMajor)),
            Bits(RunStack(lane, scenes, scan)));
}

TEST_P(Contract, RandomColumnStacks) {
  Random random(1);
  for (int trial = 0; trial < 36; ++trial) {
    SCOPED_TRACE(trial);
    const Shape reticle{random.OneIn(2) ? 64 * random.Between(1, 2) : random.Between(1, 140),
                        random.OneIn(2) ? 32 * random.Between(1, 5) : random.Between(1, 150)};
    const Shape shape{reticle.height + random.Between(0, 5), reticle.width + random.Between(0, 9)};
    const Encoding encoding = kEncodings[trial % 3];
    HostSet set = SparseSet(random, {reticle, 5}, encoding);
    std::ranges::fill(set.reticle(1), 0.0F);
    std::vector<HostScene> scenes =
        RandomScenes(random, random.Between(1, 14), shape, kPixelTypes[trial / 3 % 4]);
    for (HostScene& scene : scenes) {
      if (random.OneIn(5)) Spoil(random, scene);
    }
    std::vector<Placement> placements =
        AllAt(random, random.Between(1, 9), 5, shape.height - reticle.height, 0);
    for (const Placement& at : RandomPlacements(random, random.Between(0, 5), set.shape, shape)) {
      for (const Placement& each : AllAt(random, random.Between(1, 6), 5, at.top, at.left))
        placements.push_back(each);
    }
    Scan scan{.set = Upload(set, encoding, !random.OneIn(3)), .placements = placements};
    if (random.OneIn(5)) scan.scene.missing = Missing::kSkip;
    ExpectBitsOfRows(*lane_, scenes, scan);
  }
}

TEST_P(Contract, ColumnStackOfManyFramesAndSamples) {
  Random random(2);
  const HostSet set = RandomSet(random, {{130, 37}, 7});
  const std::vector<Placement> placements = AllAt(random, 103, 7, 1, 2);
  ExpectBitsOfRows(*lane_, RandomScenes(random, 71, {132, 40}, PixelType::kFloat32),
                   {.set = Upload(set), .placements = placements});
}

// With five tiles across, a macro tile's tiles share accumulators. Blocks also end within a row.
TEST_P(Contract, ColumnStackDealsItsTilesInOrder) {
  Random random(3);
  for (const Shape shape : {Shape{125, 515}, Shape{2750, 257}, Shape{8237, 2}}) {
    const HostSet set = RandomSet(random, {shape, 2});
    const std::vector<Placement> placements = {{1, 0, 0}, {0, 0, 0}};
    ExpectBitsOfRows(*lane_, RandomScenes(random, 3, shape, PixelType::kFloat32),
                     {.set = Upload(set), .placements = placements});
  }
}

TEST_P(Templates, ColumnStackAtExactAngles) {
  Random random(4);
  const Resampling resampling =
      Prepare(RandomTemplate(random, {20, 20}), {61, 135}, Interpolation::kBilinear);
  const std::vector<double> degrees = {0, 12.5, -77, 200, 1e6};
  const std::vector<Placement> placements = {{}, {}, {}, {0, 3, -4}, {0, 3, -4}};
  ExpectBitsOfRows(*lane_, RandomScenes(random, 7, {62, 136}, PixelType::kUint16),
                   {{}, {nullptr, {resampling.reticle, 0}}, placements, {}, &resampling, degrees});
}

}  // namespace
}  // namespace reticle::test
