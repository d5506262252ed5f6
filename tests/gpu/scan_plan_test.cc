// The tables that the kernels are given, checked on the host. No GPU is needed.

#include "gpu/scan_plan.h"

#include <deque>
#include <map>

#include "gpu/notice.h"
#include "gpu/product_plan.h"
#include "tests/support/images.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {
namespace {

using gpu::ScanPlan;

constexpr gpu::DeviceTraits kDevice{.cache_bytes = 48 << 20, .shared_bytes = 100 << 10};

class HostTables final : public gpu::TableWriter {
 public:
  int64_t bytes = 0;

 private:
  struct alignas(kAlignment) AlignedBytes {
    std::byte bytes[kAlignment];
  };

  const std::byte* AddBytes(Bytes table) override {
    bytes += RoundUp(std::ssize(table), kAlignment);
    auto* copy =
        reinterpret_cast<std::byte*>(tables_.emplace_back(table.size() / kAlignment + 1).data());
    std::ranges::copy(table, copy);
    return copy;
  }

  std::deque<std::vector<AlignedBytes>> tables_;
};

class Plans : public testing::Test {
 protected:
  // A scan with a scene of its own. A plan reads no pixel, so addresses only need to be distinct.
  Scan NewScan(Shape scene, PixelType type, const DeviceSet& set, std::vector<Placement> at) {
    const std::vector<Placement>& placements = placements_.emplace_back(std::move(at));
    return {{&scenes_.emplace_back(), scene, type},
            set,
            placements,
            radiances_.emplace_back(placements.size())};
  }

  DeviceSet NewSet(SetShape shape) { return {sets_.emplace_back(shape.pixels()).data(), shape}; }

  HostTables tables_;
  const std::unique_ptr<double[]> tile_sums_ =
      std::make_unique_for_overwrite<double[]>(ScanPlan::kMaxTileSums);

 private:
  std::deque<std::byte> scenes_;
  std::deque<std::vector<float>> sets_;
  std::deque<std::vector<Placement>> placements_;
  std::deque<std::vector<double>> radiances_;
};

TEST_F(Plans, LoneScanTravelsInTheKernelsArguments) {
  const DeviceSet set = NewSet({{20, 130}, 3});
  ScanPlan plan({.fold_starts_early = true}, tile_sums_.get());
  plan.Add(NewScan({40, 200}, PixelType::kUint16, set, {{2, 1, -5}, {0, 7, 8}}));
  plan.Stage(tables_);
  EXPECT_EQ(tables_.bytes, 0);
  ASSERT_NE(plan.lone(), nullptr);
  EXPECT_EQ(plan.lone()->samples, 2);
  EXPECT_EQ(plan.lone()->placements[0].reticle, 2);
  EXPECT_EQ(plan.lone()->placements[0].left, -5);
  EXPECT_EQ(plan.fold().tiles, 6);
  EXPECT_TRUE(plan.fold().starts_early);

  plan.Clear();
  plan.Add(NewScan({40, 200}, PixelType::kUint16, set,
                   std::vector<Placement>(gpu::LoneLaunch::kMaxPlacements + 1)));
  plan.Stage(tables_);
  EXPECT_EQ(plan.lone(), nullptr);
}

TEST_F(Plans, EverySampleOfARandomBatchIsComputedOnceIntoItsOwnSums) {
  using Sample =
      std::tuple<PixelType, const std::byte*, const std::byte*, int32_t, int32_t, int32_t>;
  Random random(1);
  const DeviceSet sets[] = {NewSet({{9, 129}, 4}), NewSet({{9, 129}, 2}), NewSet({{30, 5}, 50})};
  ScanPlan plan({.cache_bytes = 200 << 10}, tile_sums_.get());
  for (int trial = 0; trial < 50; ++trial, plan.Clear()) {
    std::map<uint32_t, Sample> wanted;  // By where its tile sums begin.
    std::vector<uint32_t> first_sums = {0};
    for (int scans = random.Between(2, 30); scans > 0; --scans) {
      const DeviceSet& set = sets[random.Between(0, 2)];
      std::vector<Placement> placements(random.Between(1, 40));
      for (Placement& at : placements) {
        at = {random.Between(0, set.shape.count - 1), random.Between(-9, 60),
              random.Between(-9, 60)};
      }
      const Scan scan = NewScan({64, 200}, kPixelTypes[random.Between(0, 3)], set, placements);
      ASSERT_EQ(plan.Add(scan), std::ssize(placements));
      for (const Placement& at : placements) {
        wanted[first_sums.back()] = {
            scan.scene.type, scan.scene.pixels, set.reticle(0), at.reticle, at.top, at.left};
        first_sums.push_back(first_sums.back() + TileCount(set.shape.reticle));
      }
    }
    plan.Stage(tables_);

    std::map<uint32_t, Sample> planned;
    for (const gpu::ScanLaunch& launch : plan.launches()) {
      uint32_t jobs = 0;
      for (const gpu::BundleGroup& group : std::span(launch.groups, launch.group_count)) {
        EXPECT_EQ(group.first_job, jobs);
        jobs += group.bundles * TileCount(group.set.reticle);
        for (const auto& bundle : std::span(launch.bundles + group.first_bundle, group.bundles)) {
          EXPECT_LE(bundle.windows, 16);
          for (const auto& window :
               std::span(launch.windows + bundle.first_window, bundle.windows)) {
            const Sample sample{launch.type,    window.scene, group.set.pixels,
                                bundle.reticle, window.top,   window.left};
            EXPECT_TRUE(planned.emplace(window.sums - tile_sums_.get(), sample).second);
          }
        }
      }
      EXPECT_EQ(launch.jobs, jobs);
    }
    ASSERT_TRUE(planned == wanted) << "trial " << trial;
    ASSERT_EQ(plan.fold().samples + 1, first_sums.size());
    for (size_t i = 0; i < plan.fold().samples; ++i) {
      EXPECT_EQ(plan.fold().table[i].sums, &tile_sums_[first_sums[i]]);
      EXPECT_EQ(plan.fold().table[i].tiles, first_sums[i + 1] - first_sums[i]);
    }
  }
}

TEST_F(Plans, ScansShareAGroupWhileTheRowsThatTheyReadFitTheCache) {
  const DeviceSet set = NewSet({{8, 128}, 1});
  // Each scan reads 8 rows of 1,000 bytes at a time, and two thirds of the cache is for scenes.
  for (const auto& [cache_bytes, groups] : {std::pair(72000, 1), {36000, 2}, {1, 6}}) {
    ScanPlan plan({.cache_bytes = cache_bytes}, tile_sums_.get());
    for (int i = 0; i < 6; ++i) plan.Add(NewScan({100, 1000}, PixelType::kUint8, set, {{}}));
    plan.Stage(tables_);
    ASSERT_EQ(plan.launches().size(), 1);
    EXPECT_EQ(plan.launches()[0].group_count, groups);
  }
}

TEST_F(Plans, TakesOnlyWhatItsScratchMemoryHolds) {
  ScanPlan plan(kDevice, tile_sums_.get());
  const Scan largest = NewScan({1, 1}, PixelType::kUint8, {nullptr, {{kMaxSide, kMaxSide}, 1}},
                               std::vector<Placement>(3));
  EXPECT_EQ(plan.Add(largest), 1);
  EXPECT_EQ(plan.Add(largest), 0);

  // The tables are largest when every sample is in a group of its own.
  plan.Clear();
  int64_t taken = 0;
  for (int64_t i = 0; i < ScanPlan::kMaxSamples + 5; ++i) {
    taken += plan.Add(NewScan({1, 1}, PixelType::kUint8, NewSet({{1, 1}, 1}), {{}}));
  }
  EXPECT_EQ(taken, ScanPlan::kMaxSamples);
  plan.Stage(tables_);
  EXPECT_LE(tables_.bytes, ScanPlan::kMaxTableBytes);
}

TEST_F(Plans, KeptSampleIsBundledOnlyIfAllItsTilesAreStale) {
  double sums[3][4];
  const int32_t stale[] = {1, 3};
  const KeptTiles kept[] = {{sums[0], stale}, {sums[1]}, {sums[2], std::span<const int32_t>()}, {}};
  Scan scan = NewScan({32, 8}, PixelType::kUint8, NewSet({{32, 8}, 4}), {{0}, {1}, {2}, {3}});
  scan.kept = kept;
  ScanPlan plan({.fold_starts_early = true}, tile_sums_.get());
  plan.Add(scan);
  plan.Stage(tables_);
  ASSERT_EQ(plan.lone(), nullptr);
  ASSERT_EQ(plan.stale().tile_count, 2);
  EXPECT_EQ(plan.stale().tiles[1].tile, 3);
  EXPECT_EQ(plan.stale().samples[plan.stale().tiles[1].sample].window.sums, sums[0]);
  ASSERT_EQ(plan.launches()[0].jobs, 2 * 4);
  EXPECT_EQ(plan.launches()[0].windows[0].sums, sums[1]);
  EXPECT_EQ(plan.fold().table[2].sums, sums[2]);

  // With no kernel before it, the fold has nothing to start early beside.
  plan.Clear();
  plan.Add(scan.Slice(2, 1));
  plan.Stage(tables_);
  EXPECT_TRUE(plan.launches().empty());
  EXPECT_FALSE(plan.fold().starts_early);
}

TEST_F(Plans, NeighboursShareAReadOfTheReticleOrATurningOfTheTemplate) {
  const Shape shape{256, 256};
  // The samples are a square, a pair, and another square of the first one's reticle.
  const std::vector<Placement> at = {{1, 5, 5}, {1, 5, 6}, {1, 4, 5}, {1, 4, 6}, {0, 1, 1},
                                     {0, 1, 2}, {1, 9, 0}, {1, 9, 1}, {1, 8, 0}, {1, 8, 1}};
  Scan scan = NewScan({300, 300}, PixelType::kFloat32, NewSet({shape, 2}), at);
  ScanPlan plan(kDevice, tile_sums_.get());
  plan.Add(scan);
  plan.Stage(tables_);
  ASSERT_EQ(plan.launches().size(), 2);
  const gpu::ScanLaunch& squares = plan.launches()[1];
  EXPECT_TRUE(squares.squares && !plan.launches()[0].squares);
  EXPECT_EQ(squares.jobs, TileCount(shape));
  const gpu::Bundle& bundle = squares.bundles[squares.first_group.first_bundle];
  EXPECT_EQ(bundle.windows, 8);
  EXPECT_EQ(squares.windows[bundle.first_window + 7].sums,
            &tile_sums_[int64_t{9} * TileCount(shape)]);

  const Resampling resampling{.source = shape, .reticle = shape};
  const double degrees[] = {1, 1, 1, 1, 2, 2, 3, 3, 3, 3};
  scan.resampling = &resampling;
  scan.degrees = degrees;
  plan.Clear();
  plan.Add(scan);
  plan.Stage(tables_);
  ASSERT_EQ(plan.angle_launches()[0].sample_count, 3);
  EXPECT_EQ(plan.angle_launches()[0].samples[1].window_count, 2);
}

TEST_F(Plans, EveryPartOfAProductFitsItsScratchMemory) {
  const auto scratch = std::make_unique_for_overwrite<std::byte[]>(gpu::kProductScratchBytes);
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const Shape reticle{random.Between(1, 1 << random.Between(1, 12)), random.Between(1, 4096)};
    const std::vector<const std::byte*> frames(random.Between(1, 1 << random.Between(1, 13)));
    const std::vector<Placement> placements(random.Between(1, 1 << random.Between(1, 14)));
    std::vector<double> row(placements.size());
    const Product product{
        {{nullptr, reticle, PixelType::kFloat64}, {nullptr, {reticle, 1}}, placements, row},
        frames};
    for (const auto kernel : {gpu::ProductKernel::kFewReticles, gpu::ProductKernel::kFloat64}) {
      const gpu::PartSize size = gpu::ChoosePartSize(product, kernel);
      HostTables tables;
      const gpu::ProductLaunch launch = gpu::StagePart(
          product.Part(0, size.frames, 0, size.samples), kernel, scratch.get(), kDevice, tables);
      const int64_t pairs = int64_t{launch.frame_panels()} * gpu::kPanel * launch.sum_columns();
      EXPECT_LE(pairs, gpu::kMostPartRadiances);
      EXPECT_LE(pairs * TileCount(reticle), gpu::ProductScratch::kTileSums);
      EXPECT_GE(launch.tiles_at_once, 1);
      EXPECT_EQ(tables.bytes, 0);  // Both lists are evenly spaced.
    }
  }
}

TEST(Products, TakeTheKernelThatSuitsThem) {
  using enum gpu::ProductKernel;
  const auto kernel_for = [](int64_t frames, int32_t samples, int32_t int8_bound,
                             int float64_slowness = 2, Shape shape = {128, 128}) {
    const std::vector<Placement> placements(samples);
    const DeviceSet set{.shape = {shape, 1}, .encoding = Encoding::kBits, .int8_bound = int8_bound};
    return gpu::ChooseKernel(
        {{nullptr, shape, PixelType::kUint16}, set, placements}, frames,
        {.float64_slowness = float64_slowness, .has_float64_cores = float64_slowness == 2});
  };
  EXPECT_EQ(kernel_for(2, 8, 0), std::nullopt);
  EXPECT_EQ(kernel_for(4000, 8, 0), kFewReticles);
  EXPECT_EQ(kernel_for(4000, 8, 1), kFewReticles);
  EXPECT_EQ(kernel_for(256, 4096, 0), kFloat64);
  EXPECT_EQ(kernel_for(256, 4096, 1), kIntegers);
  EXPECT_EQ(kernel_for(4000, 8, 1, 64), kIntegers);
  EXPECT_EQ(kernel_for(256, 4096, 0, 64), kFewReticles);
  EXPECT_EQ(kernel_for(256, 4096, 0, 2, {8200, 8192}), std::nullopt);
}

TEST_F(Plans, AnglesUseSharedMemoryOnlyWhereTheTemplateUnderAMacroTileFits) {
  const auto shared_floats = [&](Shape source, Interpolation method, int32_t shared_bytes) {
    const Resampling resampling{.source = source, .reticle = {256, 256}, .interpolation = method};
    const double degrees[] = {10, 20};
    Scan scan = NewScan({256, 256}, PixelType::kFloat32, {nullptr, {{256, 256}, 0}}, {{}, {}});
    scan.resampling = &resampling;
    scan.degrees = degrees;
    ScanPlan plan({.shared_bytes = shared_bytes}, tile_sums_.get());
    plan.Add(scan);
    plan.Stage(tables_);
    EXPECT_EQ(plan.lone(), nullptr);
    EXPECT_EQ(plan.angle_launches().size(), 1);
    EXPECT_EQ(plan.angle_launches()[0].samples[1].windows[0].sums,
              &tile_sums_[TileCount({256, 256})]);
    return plan.angle_launches()[0].shared_floats;
  };
  // At 45 degrees a macro tile of 64 x 128 covers a box whose side is 192 / sqrt(2).
  EXPECT_GT(shared_floats({256, 256}, Interpolation::kBilinear, kDevice.shared_bytes), 136 * 136);
  EXPECT_EQ(shared_floats({256, 256}, Interpolation::kBilinear, 64 << 10), 0);
  EXPECT_EQ(shared_floats({512, 512}, Interpolation::kBilinear, kDevice.shared_bytes), 0);
  EXPECT_EQ(shared_floats({256, 256}, Interpolation::kNearest, kDevice.shared_bytes), 0);
}

TEST(Notice, OnlyACardWithSlowFloat64HasOne) {
  EXPECT_EQ(gpu::NoticeFor({.float64_slowness = 2}), "");
  EXPECT_THAT(gpu::NoticeFor({.float64_slowness = 64}), testing::HasSubstr("float64 at 1/64 of"));
}

}  // namespace
}  // namespace reticle::test
