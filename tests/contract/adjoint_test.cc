// The adjoint: its bits, for every way of storing a set and of cutting the work, and its accuracy.

#include "core/numerics/adjoint.h"
#include "core/model/limit_checks.h"
#include "core/planning/bins.h"
#include "tests/contract/templates.h"

namespace reticle::test {
namespace {

std::vector<Term> TermsFor(std::span<const HostSample> samples, SetShape set, Shape scene) {
  SampleList list{.masks = Indices{}};
  for (const HostSample& sample : samples) {
    std::get<Indices>(list.masks).values.push_back(sample.reticle);
    list.dx.push_back(sample.dx);
    list.dy.push_back(sample.dy);
  }
  return TermsOf(Must(PlaceSamples(list, set, scene, Edge::kZero, WidestLimits())));
}

// Runs `whole`, which has only its set and its angles, in slices of two halves and so many terms.
std::vector<double> RunInSlices(Lane& lane, BackProjection whole, std::span<const double> weights,
                                std::span<const HostSample> samples, Shape scene,
                                size_t slice_terms = BackProjection::kMostTerms) {
  const std::vector<Term> terms = TermsFor(samples, whole.set.shape, scene);
  whole.weights = {std::ssize(weights) / std::ssize(samples), weights};
  whole.pitch = scene.pixels();
  std::vector<double> images(whole.weights.rows * scene.pixels(), kUnwritten);
  const Rect all{0, 0, scene.height, scene.width};
  std::vector<Rect> regions = {all};
  if (slice_terms < BackProjection::kMostTerms && all.pixels() > 1)
    regions = {Halves(all)[0], Halves(all)[1]};
  std::vector<BackProjection> slices;
  for (size_t first = 0; first < terms.size(); first += slice_terms) {
    for (const Rect region : regions) {
      BackProjection& slice = slices.emplace_back(whole);
      slice.terms = std::span(terms).subspan(first, std::min(slice_terms, terms.size() - first));
      slice.region = region;
      slice.images = &images[PixelsBefore(region, all)];
      slice.adds = first > 0;
    }
  }
  Must(lane.Run({.back_projections = slices}));
  return images;
}

TEST_P(Contract, AdjointHasTheDefinedBitsHoweverItsSetIsStored) {
  Random random(1);
  for (int trial = 0; trial < 48; ++trial) {
    // The shapes have rows that end in and between vectors, words and blocks.
    constexpr Shape kReticles[] = {{1, 1}, {3, 5}, {9, 32}, {5, 131}, {17, 64}, {2, 290}};
    const SetShape shape{kReticles[trial / 8], random.Between(1, 9)};
    const Shape scene = random.OneIn(3) ? shape.reticle
                                        : Shape{random.Between(1, 2 * shape.reticle.height + 20),
                                                random.Between(1, shape.reticle.width + 70)};
    const bool is_sparse = trial % 4 == 3;
    const Encoding encoding = kEncodings[trial % 4 % 3];
    const HostSet set =
        is_sparse ? MostlyZeroSet(random, shape) : SparseSet(random, shape, encoding);
    const int rows = trial / 4 % 2 == 0 ? 1 : random.OneIn(4) ? 67 : random.Between(2, 14);
    const int count = random.Between(1, rows > 14 ? 70 : random.OneIn(2) ? 9 : 600);
    const std::vector<HostSample> samples = RandomHostSamples(random, count, shape, scene);
    const std::vector<double> weights = random.Pixels<double>(int64_t{rows} * count);
    const DeviceSet stored = is_sparse ? UploadSparse(set) : Upload(set, encoding, false);
    const std::vector<uint64_t> defined = Bits(DefinedAdjoint(weights, set, samples, scene));
    ASSERT_EQ(Bits(RunInSlices(*lane_, {stored}, weights, samples, scene)), defined) << trial;
    ASSERT_EQ(Bits(RunInSlices(*lane_, {stored}, weights, samples, scene, kChainTerms)), defined)
        << trial;
  }
}

TEST_P(Contract, AdjointOfCentredSamplesHasTheDefinedBitsOverManyBlocksAndChains) {
  Random random(2);
  for (const Encoding encoding : kEncodings) {
    for (const auto& [shape, count, rows] : {std::tuple(Shape{40, 128}, 259, 1),
                                             {{2, 2200}, 6, 1},
                                             {{3, 328}, 260, 10},
                                             {{2, 24}, 17 * kChainTerms + 3, 3},
                                             {{3, 23}, 17 * kChainTerms + 3, 1}}) {
      const std::vector<float> values = RandomValues(random, encoding);
      HostSet set = FlatSet({shape, 7}, 0);
      for (float& pixel : set.pixels)
        pixel = values[random.Between(0, static_cast<int32_t>(values.size()) - 1)];
      std::vector<HostSample> samples(count);
      for (HostSample& sample : samples) sample.reticle = random.Between(0, 6);
      const std::vector<double> weights = random.Pixels<double>(int64_t{rows} * count);
      ASSERT_EQ(Bits(RunInSlices(*lane_, {Upload(set, encoding, false)}, weights, samples, shape)),
                Bits(DefinedAdjoint(weights, set, samples, shape)))
          << ToString(shape);
    }
  }
}

TEST_P(Contract, AdjointOfLongRunsAtOneOffsetHasTheDefinedBits) {
  Random random(6);
  const HostSet set = RandomSet(random, {{5, 12}, 3});
  // Each neighbour's run ends in the middle of a chain, and the last run is outside the scene.
  std::vector<HostSample> samples(9 * kChainTerms + 50, {0, -2.75, 1.5});
  samples.resize(samples.size() + 2 * kChainTerms, {0, 40, 0});
  for (size_t i = 0; i < samples.size(); ++i) samples[i].reticle = static_cast<int32_t>(i % 3);
  for (const int rows : {1, 3, 35}) {
    const std::vector<double> weights = random.Pixels<double>(rows * std::ssize(samples));
    EXPECT_EQ(Bits(RunInSlices(*lane_, {Upload(set)}, weights, samples, {6, 13})),
              Bits(DefinedAdjoint(weights, set, samples, {6, 13})));
  }
}

TEST_P(Contract, AdjointHasItsGoldenValues) {
  const HostSet set = GoldenSet({3, 5});
  for (const auto& [count, divisor, bits] : {std::tuple(1, 1.0, uint64_t{0x00140CF440000000}),
                                             {1000, 1.0, 0x3FF9D7D585212DC5},
                                             {1000, 4.0, 0x3FFF021C682C85CD}}) {
    std::vector<HostSample> samples;
    for (int k = 0; k < count; ++k)
      samples.push_back({0, (k % 7 - 3) / divisor, (k % 5 - 2) / divisor});
    const std::vector<double> weights = GoldenScene({1, count}).values;
    uint64_t all = 0;
    for (const uint64_t pixel : Bits(RunInSlices(*lane_, {Upload(set)}, weights, samples, {7, 9})))
      all ^= pixel;
    EXPECT_EQ(all, bits) << count << " " << divisor;
  }
}

TEST_P(Contract, AdjointIsAccurateWhereOneChainWouldNotBe) {
  // After the first, each product is just under half of the sum's last place, and would be lost.
  std::vector<double> weights(1 << 16, 0x1.FFp-54);
  weights[0] = 1;
  const std::vector<HostSample> samples(weights.size());
  const HostSet set = FlatSet({{1, 2}, 1}, 1);
  const HostScene image{
      {1, 2}, PixelType::kFloat64, RunInSlices(*lane_, {Upload(set)}, weights, samples, {1, 2})};
  EXPECT_LT(RelativeError(image, weights, set, samples), 1e-13);
}

TEST_P(Contract, AdjointHasTheDefinedBitsWhenItOverflowsOrUnderflows) {
  Random random(3);
  const HostSet set = RandomSet(random, {{2, 19}, 4});
  for (const auto& [rows, reach] : {std::pair(1, 0), {1, 1}, {9, 0}, {9, 1}}) {
    std::vector<HostSample> samples(900);
    for (HostSample& sample : samples)
      sample = {random.Between(0, 3), 1.0 * random.Between(0, reach)};
    for (const double scale : {0x1p1023, 0x1p-1073, 0.0}) {
      std::vector<double> weights = random.Pixels<double>(int64_t{rows} * 900);
      for (double& weight : weights) weight *= scale;
      const std::vector<double> defined = DefinedAdjoint(weights, set, samples, {9, 40});
      EXPECT_EQ(std::ranges::any_of(defined, [](double x) { return std::isnan(x); }), scale > 1);
      for (const DeviceSet& stored : {Upload(set), UploadSparse(set)})
        EXPECT_EQ(Bits(RunInSlices(*lane_, {stored}, weights, samples, {9, 40})), Bits(defined));
    }
  }
}

TEST_P(Contract, AdjointWithMoreUsesThanOnePlanTakesHasTheDefinedBits) {
  // The reticle has one pixel in each of its tiles, so even one chain has too many uses.
  constexpr int32_t kTiles = BinPlan::kMostUses / kChainTerms + 9;
  Random random(4);
  HostSet set = FlatSet({{kTiles * kTileRows, 1}, 1}, 0);
  for (int tile = 0; tile < kTiles; ++tile) set.pixels[tile * kTileRows] = random.Pixel<float>();
  std::vector<HostSample> samples(kChainTerms + 20);
  for (HostSample& sample : samples) sample.dy = random.Between(-9, 9);
  const std::vector<double> weights = random.Pixels<double>(std::ssize(samples));
  EXPECT_EQ(Bits(RunInSlices(*lane_, {UploadSparse(set)}, weights, samples, set.shape.reticle)),
            Bits(DefinedAdjoint(weights, set, samples, set.shape.reticle)));
}

TEST_P(Templates, AdjointAtAnglesHasTheBitsOfTheStoredReticles) {
  Random random(5);
  for (const Interpolation method : kInterpolations) {
    for (const int rows : {1, 5}) {
      const SetShape shape{{random.Between(3, 12), random.OneIn(2) ? 32 : 21}, 7};
      const Shape scene = random.OneIn(2) ? shape.reticle : Shape{30, 50};
      const Resampling resampling =
          Prepare(RandomTemplate(random, {20, 45}), shape.reticle, method);
      const std::vector<HostSample> samples =
          RandomHostSamples(random, rows == 1 ? 270 : 20, shape, scene);
      std::vector<double> degrees;
      for (const HostSample& sample : samples) degrees.push_back(AngleOf(sample.reticle, 7));
      const std::vector<double> weights = random.Pixels<double>(rows * std::ssize(samples));
      EXPECT_EQ(Bits(RunInSlices(*lane_, {{.shape = shape}, &resampling, degrees}, weights, samples,
                                 scene)),
                Bits(DefinedAdjoint(weights, Render(resampling, 7), samples, scene)))
          << Describe(resampling);
    }
  }
}

}  // namespace
}  // namespace reticle::test
