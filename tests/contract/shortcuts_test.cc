// Compact sets, zero tiles and kept sums give the bits of the plain way.

#include "tests/contract/contract.h"

namespace reticle::test {
namespace {

TEST_P(Contract, CompactSetsAndZeroTilesHaveTheDefinedBits) {
  Random random(1);
  for (int trial = 0; trial < 72; ++trial) {
    const Shape reticle{random.Between(1, 26),
                        random.OneIn(2) ? 32 * random.Between(1, 9) : random.Between(1, 270)};
    const Encoding encoding = kEncodings[trial % 3];
    const HostSet set = SparseSet(random, {reticle, 3}, encoding);
    HostScene scene = RandomScene(
        random, {reticle.height + random.Between(0, 3), reticle.width + random.Between(0, 40)},
        kPixelTypes[trial / 3 % 4]);
    if (random.OneIn(2)) Spoil(random, scene);
    std::vector<Placement> placements = RandomPlacements(random, 3, set.shape, scene.shape);
    for (int i = random.Between(0, 9); i > 0; --i)
      placements.push_back({i % 3, placements[2].top, placements[2].left});
    EXPECT_EQ(Bits(Run(Upload(scene), Upload(set, encoding, !random.OneIn(3)), placements)),
              Bits(DefinedRadiances(scene, set, placements)))
        << "trial " << trial;
  }
}

TEST_P(Contract, OnlyStaleTilesAreSummedAgain) {
  Random random(2);
  for (int trial = 0; trial < 13; ++trial) {
    SCOPED_TRACE(trial);
    // The last trial has two blocks.
    const Shape reticle =
        trial < 12 ? Shape{random.Between(9, 40), random.Between(100, 300)} : Shape{8300, 3};
    const int32_t tiles = TileCount(reticle);
    const HostSet set = SparseSet(random, {reticle, 6}, kEncodings[trial % 3]);
    const DeviceSet uploaded = Upload(set, kEncodings[trial % 3], trial % 2 == 0);
    const HostScene before = RandomScene(random, reticle, kPixelTypes[trial % 4]);
    HostScene after = RandomScene(random, reticle, before.type);
    Spoil(random, after);

    std::vector<Placement> placements(6);
    std::vector<KeptTiles> kept(6);
    for (int32_t i = 0; i < 6; ++i) {
      placements[i].reticle = i;
      if (i != 5) kept[i].sums = reinterpret_cast<double*>(Allocate(tiles * sizeof(double)));
    }
    const auto run = [&](const HostScene& scene) {
      std::vector<double> radiances(6, kUnwritten);
      const Scan scan{.scene = Upload(scene),
                      .set = uploaded,
                      .placements = placements,
                      .radiances = radiances,
                      .kept = kept};
      Must(lane_->Run({.scans = {&scan, 1}}));
      return Bits(radiances);
    };
    ASSERT_EQ(run(before), Bits(DefinedRadiances(before, set, placements)));

    // The whole scene changes, so a tile that is summed when it should not be shows too.
    std::vector<int32_t> stale;
    HostScene mixed = before;
    for (int32_t tile = 0; tile < tiles; ++tile) {
      if (!random.OneIn(3) && tile != tiles - 1) continue;
      stale.push_back(tile);
      const Rect rect = TileRect(reticle, tile);
      for (int32_t row = rect.top; row < rect.top + rect.height; ++row) {
        std::copy_n(&after.at(row, rect.left), rect.width, &mixed.at(row, rect.left));
      }
    }
    for (int32_t i = 0; i < 4; ++i) kept[i].only_tiles = stale;
    kept[4].only_tiles.emplace();
    std::vector<double> expected = DefinedRadiances(mixed, set, placements);
    expected[4] = DefinedRadiances(before, set, placements)[4];
    expected[5] = DefinedRadiances(after, set, placements)[5];
    EXPECT_EQ(run(after), Bits(expected));

    // With nothing stale, the sums alone give the answer, and samples may share them.
    placements[5] = placements[0];
    kept[5] = kept[0];
    for (KeptTiles& each : kept) each.only_tiles.emplace();
    expected[5] = expected[0];
    EXPECT_EQ(run(before), Bits(expected));
  }
}

}  // namespace
}  // namespace reticle::test
