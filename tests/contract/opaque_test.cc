// Where a reticle is exactly 0, the scene's pixel does not count, even if it is not finite.

#include <cmath>
#include <deque>

#include "tests/contract/stacks.h"
#include "tests/contract/templates.h"

namespace reticle::test {
namespace {

constexpr PixelType kFloatTypes[] = {PixelType::kFloat32, PixelType::kFloat64};

// Most reticles are opaque over a band of columns, and each over half of its other pixels.
HostSet HoledSet(Random& random, SetShape shape, Encoding encoding) {
  HostSet set = SparseSet(random, shape, encoding);
  const float open = encoding == Encoding::kFloats ? 0x1p-140F : 1;
  for (int64_t i = 0; i < shape.pixels(); ++i) {
    const bool in_band = i % shape.reticle.width < 20 && i / shape.reticle.pixels() % 4 != 3;
    if (encoding != Encoding::kFloats || random.OneIn(9)) {
      set.pixels[i] = set.pixels[i] != 0 ? open : 0;
    }
    if (in_band || random.OneIn(2)) set.pixels[i] = encoding == Encoding::kFloats ? -0.0F : 0.0F;
  }
  return set;
}

// Spoils some pixels in HoledSet's band, and now and then one elsewhere.
void KillPixels(Random& random, HostScene& scene) {
  for (int i = random.Between(0, 6); i > 0; --i) {
    Spoil(random, scene, {0, 2, scene.shape.height, 16});
  }
  if (random.OneIn(3)) Spoil(random, scene);
}

// A test would prove little unless its results were finite, NaN and infinite by turns.
void ExpectEachKind(std::span<const double> radiances) {
  EXPECT_GT(std::ranges::count_if(radiances, [](double x) { return std::isfinite(x); }),
            std::ssize(radiances) / 2);
  EXPECT_TRUE(std::ranges::any_of(radiances, [](double x) { return std::isnan(x); }));
  EXPECT_TRUE(std::ranges::any_of(radiances, [](double x) { return std::isinf(x); }));
}

TEST_P(Contract, OpaquePixelsHideInFramesAndBatches) {
  Random random(1);
  // The samples are five at one offset, a square, and one that hangs over the edge.
  const std::vector<Placement> placements = {{0, 1, 0}, {1, 1, 0},  {2, 1, 0}, {3, 1, 0},
                                             {4, 1, 0}, {2, 1, 0},  {2, 1, 1}, {2, 0, 0},
                                             {2, 0, 1}, {1, -3, -1}};
  std::vector<double> all;
  for (const Encoding encoding : kEncodings) {
    const HostSet set = HoledSet(random, {{17, 150}, 5}, encoding);
    for (const bool with_zero_tiles : {false, true}) {
      const DeviceSet uploaded = Upload(set, encoding, with_zero_tiles);
      std::deque<std::vector<double>> radiances;
      std::vector<Scan> scans;
      std::vector<std::vector<double>> expected;
      for (int i = 0; i < 6; ++i) {
        HostScene scene = RandomScene(random, {18, 151}, kFloatTypes[i % 2]);
        KillPixels(random, scene);
        expected.push_back(DefinedRadiances(scene, set, placements));
        scans.push_back({Upload(scene), uploaded, placements,
                         radiances.emplace_back(placements.size(), kUnwritten)});
        EXPECT_EQ(Bits(Run(scans.back().scene, uploaded, placements)), Bits(expected.back()));
        all.insert(all.end(), expected.back().begin(), expected.back().end());
      }
      Must(lane_->Run({.scans = scans}));
      for (size_t i = 0; i < scans.size(); ++i) EXPECT_EQ(Bits(radiances[i]), Bits(expected[i]));
    }
  }
  ExpectEachKind(all);
}

TEST_P(Contract, OpaquePixelsHideInStacksOfEitherOrder) {
  // A GPU needs these counts to use its tensor cores.
  const bool gpu = !backend_->info().shares_host_memory;
  Random random(2);
  std::vector<double> all;
  for (int trial = 0; trial < 6; ++trial) {
    SCOPED_TRACE(trial);
    const Encoding encoding = kEncodings[trial % 3];
    const HostSet set = HoledSet(random, {{41, 133}, 4}, encoding);
    std::vector<HostScene> scenes =
        RandomScenes(random, gpu ? 70 : 14, {42, 133}, kFloatTypes[trial % 2]);
    // The first blocks of frames are clean.
    for (HostScene& scene : std::span(scenes).subspan(scenes.size() / 2)) KillPixels(random, scene);
    const std::vector<Placement> placements = AllAt(random, gpu ? 75 : 1 + trial * trial, 4, 1, 0);
    std::vector<double> expected;
    for (const HostScene& scene : scenes) {
      const std::vector<double> each =
          DefinedRadiances(scene, set, {{{0, 1, 0}, {1, 1, 0}, {2, 1, 0}, {3, 1, 0}}});
      for (const Placement& at : placements) expected.push_back(all.emplace_back(each[at.reticle]));
      expected.push_back(kUnwritten);
    }
    const Scan scan{.set = Upload(set, encoding, trial >= 3), .placements = placements};
    for (const PixelOrder order : {PixelOrder::kRowMajor, PixelOrder::kColumnMajor}) {
      EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan, SIZE_MAX, order)), Bits(expected));
    }
  }
  ExpectEachKind(all);
}

TEST_P(Templates, TheCornersOfATurnedTemplateHideWhatIsBehindThem) {
  // On a GPU, the larger template is read from shared memory.
  for (const int32_t side : {9, 130}) {
    const Resampling resampling =
        Prepare(FlatTemplate({side, side}, 1), {side, side}, Interpolation::kBilinear);
    HostScene scene = FlatScene({side, side}, PixelType::kFloat32, 1);
    const std::vector<double> degrees = {45, 0};
    const std::vector<Placement> placements(2);
    const double turned = RunAngles(Upload(scene), resampling, degrees, placements)[0];
    scene.at(0, 0) = INFINITY;
    scene.at(0, side - 1) = -NAN;
    EXPECT_EQ(Bits(RunAngles(Upload(scene), resampling, degrees, placements)),
              Bits(std::vector<double>{turned, NAN}));
    const Scan scan{{}, {nullptr, {resampling.reticle, 0}}, placements, {}, &resampling, degrees};
    EXPECT_EQ(RunStack(*lane_, std::vector(4, scene), scan)[3], turned);
  }
}

}  // namespace
}  // namespace reticle::test
