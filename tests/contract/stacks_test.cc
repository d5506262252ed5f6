// Tests many frames under the same samples: in stacks, and in batches that become products. The
// counts leave register blocks and panels part full, and are enough for a GPU's tensor cores.

#include <deque>

#include "core/planning/products.h"
#include "tests/contract/stacks.h"
#include "tests/contract/templates.h"

namespace reticle::test {
namespace {

TEST_P(Contract, StackHasTheDefinedBitsInEveryType) {
  Random random(1);
  const HostSet set = RandomSet(random, {{9, 133}, 7});
  const DeviceSet uploaded = Upload(set);
  for (const PixelType type : kPixelTypes) {
    const std::vector<HostScene> scenes = RandomScenes(random, 37, {12, 140}, type);
    const std::vector<Placement> placements = AllAt(random, 53, set.shape.count, 2, 5);
    EXPECT_EQ(Bits(RunStack(*lane_, scenes, {.set = uploaded, .placements = placements})),
              DefinedRows(scenes, set, placements))
        << ToString(type);
  }
}

TEST_P(Contract, RandomStacksHaveTheBitsOfLoneFrames) {
  Random random(2);
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    const Shape reticle{random.Between(1, 20),
                        random.OneIn(2) ? 32 * random.Between(1, 5) : random.Between(1, 150)};
    const Shape shape{reticle.height + random.Between(0, 5), reticle.width + random.Between(0, 9)};
    const Encoding encoding = kEncodings[trial % 3];
    const HostSet set = SparseSet(random, {reticle, 5}, encoding);
    const DeviceSet plain = Upload(set);
    const bool large = trial % 2 == 0;
    std::vector<HostScene> scenes =
        RandomScenes(random, large ? random.Between(40, 70) : random.Between(1, 8), shape,
                     kPixelTypes[trial / 2 % 4]);
    for (HostScene& scene : scenes) {
      if (random.OneIn(5)) Spoil(random, scene);
    }
    std::vector<Placement> placements;
    for (const Placement& at : RandomPlacements(random, 3, set.shape, shape)) {
      const int count =
          large && placements.size() < 60 && random.OneIn(2) ? 61 : random.Between(1, 6);
      for (const Placement& each : AllAt(random, count, 5, at.top, at.left))
        placements.push_back(each);
    }
    const Scan scan{.set = Upload(set, encoding, !random.OneIn(3)), .placements = placements};
    EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan, random.OneIn(2) ? 1001 : SIZE_MAX)),
              Rows(scenes,
                   [&](const HostScene& scene) { return Run(Upload(scene), plain, placements); }));
  }
}

TEST_P(Contract, StackDealsManyTilesAndBlocks) {
  // On a GPU the product is also cut into parts, each way, to fit its scratch memory.
  const bool gpu = !backend_->info().shares_host_memory;
  Random random(3);
  for (const int32_t tiles : {37, 1030}) {
    const HostSet set = RandomSet(random, {{8 * tiles - 3, 2}, 3});
    const DeviceSet uploaded = Upload(set);
    const std::vector<HostScene> scenes =
        RandomScenes(random, gpu ? 130 : 7, set.shape.reticle, PixelType::kFloat32);
    const std::vector<Placement> placements = AllAt(random, gpu ? 170 : 5, 3, 0, 0);
    EXPECT_EQ(Bits(RunStack(*lane_, scenes, {.set = uploaded, .placements = placements})),
              Rows(scenes, [&](const HostScene& scene) {
                return Run(Upload(scene), uploaded, placements);
              }));
  }
}

TEST_P(Contract, StackMayBeLargerThanALanesOwnMemory) {
  Random random(4);
  const HostSet set = RandomSet(random, {{3, 3}, 2});
  const std::vector<Placement> placements = {{0, 0, 0}, {1, 447, 797}};
  std::vector<HostScene> scenes(7, FlatScene({450, 800}, PixelType::kFloat64, 0));
  for (HostScene& scene : scenes) {
    for (const Placement& at : placements) scene.Scramble(random, {at.top, at.left, 3, 3});
  }
  EXPECT_EQ(Bits(RunStack(*lane_, scenes, {.set = Upload(set), .placements = placements}, 1 << 20)),
            DefinedRows(scenes, set, placements));

  // This has more frames than a CPU's task takes, and more samples in all than a GPU's plan does.
  const std::vector<HostScene> many = RandomScenes(random, 700, {4, 4}, PixelType::kUint8);
  std::vector<Placement> everywhere = RandomPlacements(random, 13, set.shape, {4, 4});
  EXPECT_EQ(Bits(RunStack(*lane_, many, {.set = Upload(set), .placements = everywhere})),
            DefinedRows(many, set, everywhere));
}

TEST_P(Contract, StackMayReadAPackedCopyOfItsSet) {
  Random random(8);
  const HostSet set = RandomSet(random, {{17, 140}, 150});
  const DeviceSet uploaded = Upload(set);
  std::vector<HostScene> scenes = RandomScenes(random, 130, set.shape.reticle, PixelType::kFloat32);
  Spoil(random, scenes[5]);
  std::vector<Placement> placements(150);
  for (int32_t i = 0; i < 150; ++i) placements[i].reticle = i;
  std::vector<double> row(150);
  const Scan all{{nullptr, set.shape.reticle}, uploaded, placements, row};
  const int64_t bytes = backend_->PackedBytes({.scan = all, .frames = 4000});
  if (bytes == 0) GTEST_SKIP() << "this kernel reads no packed set";
  DeviceSet packed = uploaded;
  std::byte* const copy = Allocate(bytes);
  Must(backend_->Pack(uploaded, copy));
  packed.packed = copy;
  // The last of these does not begin at a panel, and so is packed afresh.
  for (const auto& [first, count] : {std::pair(0, 150), {64, 70}, {5, 100}}) {
    const auto some = std::span(placements).subspan(first, count);
    EXPECT_EQ(Bits(RunStack(*lane_, scenes, {.set = packed, .placements = some})),
              Bits(RunStack(*lane_, scenes, {.set = uploaded, .placements = some})));
  }
}

TEST_P(Contract, StackKeepsDenormalsAndTheSignOfZero) {
  Random random(5);
  HostSet set = RandomSet(random, {{8, 128}, 50});
  for (float& pixel : set.reticle(0)) pixel *= 0x1p-130F;
  std::ranges::fill(set.reticle(1), -0.0F);
  std::vector<Placement> placements(set.shape.count);
  for (int32_t i = 0; i < set.shape.count; ++i) placements[i].reticle = i;
  for (const auto& [type, scale] :
       {std::pair(PixelType::kFloat64, 0x1p-1060), {PixelType::kFloat32, 0x1p-140}}) {
    std::vector<HostScene> scenes = RandomScenes(random, 40, set.shape.reticle, type);
    for (HostScene& scene : scenes) {
      for (double& pixel : scene.values) pixel = std::round(pixel * 256) * scale;
    }
    std::ranges::fill(scenes[0].values, -0.0);
    // Arithmetic on denormals is slow, so only a GPU, which needs the size, takes them all.
    const size_t count = backend_->info().shares_host_memory ? 4 : scenes.size();
    const std::span<const HostScene> some(scenes.data(), count);
    EXPECT_EQ(Bits(RunStack(*lane_, some, {.set = Upload(set), .placements = placements})),
              DefinedRows(some, set, placements));
  }
}

TEST_P(Contract, BatchOfScansThatShareReticlesHasTheBitsOfLoneFrames) {
  Random random(6);
  const HostSet set = RandomSet(random, {{17, 140}, 40});
  const DeviceSet uploaded = Upload(set);
  std::deque<std::vector<Placement>> placements;
  std::deque<std::vector<double>> radiances;
  std::vector<Scan> scans;
  for (int i = 0; i < 45; ++i) {
    // Most scans share an offset and a type, and the others are mixed in among them.
    const DeviceScene scene = Upload(
        RandomScene(random, {20, 141}, i % 9 == 4 ? PixelType::kUint8 : PixelType::kFloat32));
    placements.push_back(AllAt(random, random.Between(40, 70), 40, i % 11 == 3 ? 4 : 1, -2));
    scans.push_back({scene, uploaded, placements.back(),
                     radiances.emplace_back(placements.back().size(), kUnwritten)});
  }
  ProductFinder finder({.per_reticle = 1, .per_frame = 1, .per_pair = 0.1, .frame_block = 32});
  finder.Divide(scans);
  ASSERT_EQ(finder.products().size(), 3);
  Must(lane_->Run({.scans = scans}));
  for (const Scan& scan : scans)
    EXPECT_EQ(Bits(scan.radiances), Bits(Run(scan.scene, uploaded, scan.placements)));
}

TEST_P(Templates, StackAtExactAnglesHasTheBitsOfLoneFrames) {
  Random random(7);
  const Resampling resampling =
      Prepare(RandomTemplate(random, {20, 20}), {11, 135}, Interpolation::kBilinear);
  const std::vector<HostScene> scenes = RandomScenes(random, 7, {12, 136}, PixelType::kUint16);
  const std::vector<double> degrees = {0, 12.5, -77, 200, 1e6};
  const std::vector<Placement> placements = {{}, {}, {}, {0, 3, -4}, {0, 3, -4}};
  const Scan scan{{}, {nullptr, {resampling.reticle, 0}}, placements, {}, &resampling, degrees};
  EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan)), Rows(scenes, [&](const HostScene& scene) {
              return RunAngles(Upload(scene), resampling, degrees, placements);
            }));
}

}  // namespace
}  // namespace reticle::test
