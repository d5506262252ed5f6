// Samples at exact angles: each has the bits that a stored reticle at that angle would give.

#include <deque>

#include "tests/contract/templates.h"

namespace reticle::test {
namespace {

std::vector<double> AnglesOf(std::span<const Placement> placements, int32_t count) {
  std::vector<double> degrees;
  for (const Placement& at : placements) degrees.push_back(AngleOf(at.reticle, count));
  return degrees;
}

TEST_P(Templates, AnglesHaveTheBitsOfTheSetOnEverySceneTypeAndOverEveryEdge) {
  Random random(41);
  const HostTemplate image = RandomTemplate(random, {30, 41});
  for (const Interpolation interpolation : kInterpolations) {
    const Resampling resampling = Prepare(image, {19, 150}, interpolation);
    const HostSet set = Render(resampling, 7);
    for (const PixelType type : kPixelTypes) {
      const HostScene scene = RandomScene(random, {25, 170}, type);
      const auto placements = RandomPlacements(random, 12, set.shape, scene.shape);
      EXPECT_EQ(Bits(RunAngles(Upload(scene), resampling, AnglesOf(placements, 7), placements)),
                Bits(DefinedRadiances(scene, set, placements)))
          << Describe(resampling) << " on " << ToString(type);
    }
  }
}

// A GPU reads these templates from shared memory. The last three are near that kernel's limits.
TEST_P(Templates, AnglesOnLargeReticlesThatAreHardlyShrunk) {
  Random random(45);
  constexpr std::pair<Shape, Shape> kResizes[] = {{{1, 1}, {64, 128}},    {{131, 131}, {131, 131}},
                                                  {{30, 250}, {75, 270}}, {{72, 146}, {64, 128}},
                                                  {{20, 153}, {64, 128}}, {{140, 60}, {64, 128}}};
  const int count = backend_->info().name == "cuda" ? 72 : 3;
  for (size_t turn = 0; const auto& [source, reticle] : kResizes) {
    const HostTemplate image = RandomTemplate(random, source);
    for (const Interpolation interpolation : {Interpolation::kBilinear, Interpolation::kBicubic}) {
      const Resampling resampling = Prepare(image, reticle, interpolation);
      const DeviceSet set = RenderOnDevice(resampling, count);
      const DeviceScene scene =
          Upload(RandomScene(random, {135, 280}, kPixelTypes[turn++ / 2 % 4]));
      auto placements = RandomPlacements(random, 2 * count, set.shape, scene.shape);
      for (int k = 0; k < count; ++k) placements[k] = {k, 1, 2};
      EXPECT_EQ(Bits(RunAngles(scene, resampling, AnglesOf(placements, count), placements)),
                Bits(Run(scene, set, placements)))
          << Describe(resampling);
    }
  }
}

TEST_P(Templates, AnglesOnReticlesOfSeveralBlocks) {
  Random random(42);
  const Resampling resampling =
      Prepare(RandomTemplate(random, {50, 50}), {17000, 3}, Interpolation::kBilinear);
  const HostSet set = Render(resampling, 3);
  const HostScene scene = RandomScene(random, set.shape.reticle, PixelType::kFloat64);
  const std::vector<Placement> placements = {{1, 0, 0}, {2, -5, 1}};
  EXPECT_EQ(Bits(RunAngles(Upload(scene), resampling, AnglesOf(placements, 3), placements)),
            Bits(DefinedRadiances(scene, set, placements)));
}

TEST_P(Templates, SampleHasTheSameBitsHoweverItIsCutIntoParts) {
  if (!backend_->info().splits_samples) GTEST_SKIP() << "It runs every sample whole.";
  Random random(46);
  constexpr Shape kReticleShapes[] = {{1, 1}, {13, 300}, {70, 129}, {8300, 2}};
  for (size_t turn = 0; const Shape reticle : kReticleShapes) {
    const Resampling resampling =
        Prepare(RandomTemplate(random, {60, 47}), reticle, kInterpolations[3 - turn]);
    const DeviceScene scene = Upload(RandomScene(random, reticle, kPixelTypes[turn++]));
    const Placement at{0, reticle.height / 3, -reticle.width / 4};
    const double degrees = 37.5;
    const std::vector<double> whole = RunAngles(scene, resampling, {&degrees, 1}, {&at, 1});
    const int32_t rows = TileCount(reticle) * kTileRows;
    SamplePart::Carry carry;
    for (const int32_t most_rows : {1, 5, 30, 200}) {
      std::vector<double> radiance = {kUnwritten};
      Scan scan{scene, {nullptr, {reticle, 0}}, {&at, 1}, radiance, &resampling, {&degrees, 1}};
      for (int32_t row = 0; row < rows; row = scan.part->end_row) {
        scan.part = {row, std::min(rows, row + random.Between(1, most_rows)), &carry};
        Must(lane_->Run({.scans = {&scan, 1}}));
      }
      EXPECT_EQ(Bits(radiance), Bits(whole)) << Describe(resampling) << " by " << most_rows;
    }
  }
}

TEST_P(Templates, MoreAnglesThanOneSliceHolds) {
  Random random(43);
  const Resampling resampling =
      Prepare(RandomTemplate(random, {4, 4}), {9, 1}, Interpolation::kBilinear);
  const DeviceSet set = RenderOnDevice(resampling, 700);
  const DeviceScene scene = Upload(RandomScene(random, {12, 3}, PixelType::kUint16));
  const auto placements = RandomPlacements(random, 33000, set.shape, scene.shape);
  EXPECT_EQ(Bits(RunAngles(scene, resampling, AnglesOf(placements, 700), placements)),
            Bits(Run(scene, set, placements)));
}

TEST_P(Templates, AnglesAndLookupsShareABatch) {
  struct AngleFrame {
    Resampling resampling;
    std::vector<Placement> placements;
    std::vector<double> degrees, expected, radiances;
  };
  Random random(44);
  constexpr Shape kShapes[] = {{9, 130}, {3, 7}, {64, 128}};
  std::deque<AngleFrame> frames;
  std::vector<Scan> scans;
  for (int i = 0; i < 30; ++i) {
    AngleFrame& frame = frames.emplace_back();
    frame.resampling = Prepare(RandomTemplate(random, {12, 14}), kShapes[random.Between(0, 2)],
                               kInterpolations[random.Between(1, 3)]);
    const DeviceSet set = RenderOnDevice(frame.resampling, 5);
    const DeviceScene scene =
        Upload(RandomScene(random, {35, 140}, kPixelTypes[random.Between(1, 2)]));
    frame.placements = RandomPlacements(random, i % 7, set.shape, scene.shape);
    frame.degrees = AnglesOf(frame.placements, 5);
    frame.expected = Run(scene, set, frame.placements);
    frame.radiances.resize(frame.placements.size());
    Scan& scan = scans.emplace_back(Scan{scene, set, frame.placements, frame.radiances});
    if (i % 3 == 0) continue;
    scan.set.pixels = nullptr;
    scan.resampling = &frame.resampling;
    scan.degrees = frame.degrees;
  }
  for (const size_t count : {30, 2, 30}) {
    for (AngleFrame& frame : frames) std::ranges::fill(frame.radiances, kUnwritten);
    Must(lane_->Run({.scans = std::span(scans).first(count)}));
    for (size_t i = 0; i < count; ++i) {
      EXPECT_EQ(Bits(frames[i].radiances), Bits(frames[i].expected)) << "scan " << i;
    }
  }
}

TEST_P(Templates, AnglesSeeTheEditsOfTheirBatch) {
  const Resampling resampling = Prepare({{2, 2}, {1, 2, 3, 4}}, {2, 2}, Interpolation::kArea);
  const DeviceScene scene = Upload(FlatScene({2, 2}, PixelType::kUint8, 0));
  const Rect corner{0, 0, 1, 1};
  const std::byte light{10};
  const ByteRope rope(std::vector<Bytes>{{&light, 1}});
  const Edit edit{scene, {&corner, 1}, &rope};
  const Placement placements[4] = {};
  const double degrees[] = {0, 90, 180, 270};
  double radiances[4] = {};
  const Scan scan{scene, {nullptr, {{2, 2}, 0}}, placements, radiances, &resampling, degrees};
  Must(lane_->Run({{&edit, 1}, {&scan, 1}}));
  EXPECT_THAT(radiances, testing::ElementsAre(10, 20, 40, 30));
}

}  // namespace
}  // namespace reticle::test
