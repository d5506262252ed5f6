// Integers under small integers are summed as integers, and still have the defined bits.

#include "core/numerics/integers.h"

#include "tests/contract/stacks.h"

namespace reticle::test {
namespace {

constexpr PixelType kIntegerTypes[] = {
    PixelType::kUint8,     PixelType::kInt8,    PixelType::kUint16,    PixelType::kInt16,
    PixelType::kUint32,    PixelType::kInt32,   PixelType::kBigUint16, PixelType::kBigInt16,
    PixelType::kBigUint32, PixelType::kBigInt32};

// The least and the greatest value of the type.
std::array<double, 2> ExtremesOf(PixelType type) {
  const double values = std::ldexp(1, 8 * PixelBytes(type));
  const double least = IsSigned(type) ? -values / 2 : 0;
  return {least, least + values - 1};
}

class Integers : public Contract {
 protected:
  DeviceSet UploadAsInt8(const HostSet& set, Encoding encoding, bool with_zero_tiles = false) {
    DeviceSet uploaded = Upload(set, encoding, with_zero_tiles);
    Int8Bound bound;
    bound.Add(set.pixels);
    uploaded.int8_bound = bound.bound();
    EXPECT_NE(uploaded.int8_bound, 0);
    return uploaded;
  }
};

RETICLE_INSTANTIATE(Integers, EveryIntegerKernel());

TEST_P(Integers, RandomStacksHaveTheDefinedBits) {
  Random random(1);
  for (int trial = 0; trial < 30; ++trial) {
    const PixelType type = kIntegerTypes[trial % 10];
    const Encoding encoding = kEncodings[trial % 3];
    SCOPED_TRACE(absl::StrCat("trial ", trial, ", ", ToString(type)));
    const Shape reticle{random.Between(1, 42),
                        random.OneIn(2) ? 32 * random.Between(1, 5) : random.Between(1, 150)};
    const Shape shape{reticle.height + random.Between(0, 5), reticle.width + random.Between(0, 9)};
    // A sparse set's open pixels become int8s: any of them, or two.
    HostSet set = SparseSet(random, {reticle, 5}, Encoding::kFloats);
    const float two[] = {random.OneIn(2) ? 0.0F : -1.0F, random.OneIn(2) ? 1.0F : -128.0F};
    const bool is_dense = random.OneIn(2);
    for (float& pixel : set.pixels) {
      const bool is_open = is_dense ? random.OneIn(2) : pixel != 0;
      pixel = encoding == Encoding::kBits ? two[is_open ? 1 : 0]
              : is_open                   ? static_cast<float>(random.Between(-128, 127))
                                          : 0;
    }
    const std::vector<HostScene> scenes = RandomScenes(random, random.Between(3, 20), shape, type);
    std::vector<Placement> placements;
    for (const Placement& at : RandomPlacements(random, 2, set.shape, shape)) {
      for (const Placement& each : AllAt(random, random.Between(1, 18), 5, at.top, at.left))
        placements.push_back(each);
    }
    const Scan scan{.set = UploadAsInt8(set, encoding, random.OneIn(2)), .placements = placements};
    const PixelOrder order = random.OneIn(4) ? PixelOrder::kColumnMajor : PixelOrder::kRowMajor;
    EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan, SIZE_MAX, order)),
              DefinedRows(scenes, set, placements));
  }
}

TEST_P(Integers, ManyFramesAndSamplesFillSeveralBlocks) {
  Random random(2);
  HostSet set = FlatSet({{3, 50}, 300}, 0);
  for (float& pixel : set.pixels) pixel = random.OneIn(2) ? 1 : -1;
  std::vector<Placement> placements(300);
  for (int32_t i = 0; i < 300; ++i) placements[i].reticle = i;
  const DeviceSet uploaded = UploadAsInt8(set, Encoding::kBits);
  for (const PixelType type : {PixelType::kInt8, PixelType::kUint16, PixelType::kInt32}) {
    const std::vector<HostScene> scenes = RandomScenes(random, 275, set.shape.reticle, type);
    const std::vector<double> rows =
        RunStack(*lane_, scenes, {.set = uploaded, .placements = placements});
    DeviceSet as_floats = uploaded;
    as_floats.int8_bound = 0;
    EXPECT_EQ(Bits(rows),
              Bits(RunStack(*lane_, scenes, {.set = as_floats, .placements = placements})))
        << ToString(type);
  }
}

// Each radiance is far past 2^31, and so is the sum of any one byte of its pixels.
TEST_P(Integers, ExtremesOfEachTypeDoNotOverflow) {
  for (const PixelType type : std::span(kIntegerTypes).first(6)) {
    // With 32 bits, this is the largest reticle whose sums are all exact.
    const Shape shape = PixelBytes(type) == 4 ? Shape{128, 128} : Shape{260, 256};
    HostSet set = FlatSet({shape, 2}, -128);
    std::ranges::fill(set.reticle(1), 127.0F);
    const std::vector<Placement> placements = {{0, 0, 0}, {1, 0, 0}};
    const Scan scan{{nullptr, shape, type}, UploadAsInt8(set, Encoding::kBits), placements};
    ASSERT_TRUE(scan.IsExact());
    const auto [least, greatest] = ExtremesOf(type);
    std::vector<HostScene> scenes;
    std::vector<double> expected;
    for (const double value : {least, greatest, greatest - 1}) {
      scenes.push_back(FlatScene(shape, type, value));
      const double total = value * static_cast<double>(shape.pixels());
      expected.insert(expected.end(), {0 - 128 * total, 127 * total, kUnwritten});
    }
    EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan)), Bits(expected)) << ToString(type);
  }
}

// A GPU slices a small product to fill itself. Only one as large as this has slices of the greatest
// length, and more steps than its scratch memory holds.
TEST_P(Integers, LargestSumsOfBytesDoNotOverflowOnAGpu) {
  if (backend_->info().shares_host_memory) GTEST_SKIP() << "a CPU would take minutes";
  const Shape shape{300, 256};
  const std::vector<Placement> placements(2048);
  const GpuImages frames{
      PixelType::kUint8,
      shape,
      {Upload(FlatScene(shape, PixelType::kUint8, 255)).pixels, {{1200, 0}}, shape.width, 1}};
  std::vector<double> rows(1200 * placements.size(), kUnwritten);
  for (const int64_t samples : {2048, 1792}) {
    auto* on_gpu = reinterpret_cast<double*>(Allocate(1200 * samples * int64_t{sizeof(double)}));
    const Scan scan{.scene = {nullptr, shape, PixelType::kUint8},
                    .set = UploadAsInt8(FlatSet({shape, 1}, -128), Encoding::kBits),
                    .placements = std::span(placements).first(samples),
                    .radiances = {on_gpu, static_cast<size_t>(samples)},
                    .writes_to_gpu = true};
    const StackScan stack{.scan = scan, .frames = 1200, .pitch = samples, .on_gpu = {&frames}};
    Must(lane_->Run({.stacks = {&stack, 1}}));
    rows.resize(1200 * samples);
    Must(backend_->Read(reinterpret_cast<std::byte*>(on_gpu),
                        std::as_writable_bytes(std::span(rows))));
    EXPECT_EQ(std::ranges::count(rows, -128.0 * 255 * 300 * 256), 1200 * samples);
  }
}

TEST_P(Integers, SumsThatFloat64RoundsKeepTheirOrder) {
  Random random(3);
  const Shape shape{160, 256};
  HostSet set = FlatSet({shape, 4}, 127);
  for (float& pixel : set.pixels) pixel -= static_cast<float>(random.Between(0, 2));
  std::vector<HostScene> scenes = RandomScenes(random, 3, shape, PixelType::kUint32);
  for (HostScene& scene : scenes) {
    for (double& pixel : scene.values) pixel = 0x1p32 - 1 - std::floor(pixel / 1024);
  }
  const std::vector<Placement> placements = {{0, 0, 0}, {1, 0, 0}, {2, 0, 0}, {3, 0, 0}};
  const std::vector<double> rows = RunStack(
      *lane_, scenes, {.set = UploadAsInt8(set, Encoding::kBytes), .placements = placements});
  EXPECT_GT(rows[0], 0x1p54);
  EXPECT_EQ(Bits(rows), DefinedRows(scenes, set, placements));
}

TEST(ExactSums, EndWhereFloat64Does) {
  EXPECT_TRUE(SumsAreExact(PixelType::kUint32, 1, {2048, 1024}));
  EXPECT_FALSE(SumsAreExact(PixelType::kUint32, 1, {2048, 1025}));
  EXPECT_TRUE(SumsAreExact(PixelType::kBigInt32, 128, {256, 128}));
  EXPECT_FALSE(SumsAreExact(PixelType::kBigInt32, 128, {257, 128}));
  EXPECT_TRUE(SumsAreExact(PixelType::kUint8, 128, {65536, 65536}));
  EXPECT_FALSE(SumsAreExact(PixelType::kUint16, 128, {65536, 65536}));
  EXPECT_FALSE(SumsAreExact(PixelType::kFloat16, 1, {1, 1}));
  EXPECT_FALSE(SumsAreExact(PixelType::kUint8, 0, {1, 1}));
}

TEST(ExactSums, NeedEveryPixelToBeAnInt8) {
  const auto bound_with = [](float pixel, size_t place) {
    std::vector<float> pixels(2500, -0.0F);
    pixels[place] = pixel;
    Int8Bound bound;
    bound.Add(pixels);
    bound.Add(std::vector<float>{1});
    return bound.bound();
  };
  for (const size_t place : {0, 1500, 2499}) {
    EXPECT_EQ(bound_with(0, place), 1);
    EXPECT_EQ(bound_with(-128, place), 128);
    EXPECT_EQ(bound_with(127, place), 127);
    for (const float pixel : {128.0F, -129.0F, 0.5F, 1e-40F, 1.0F / 255, 256.0F, 0x1p23F, -3e38F})
      EXPECT_EQ(bound_with(pixel, place), 0) << pixel;
  }

  std::vector<float> table(256);
  std::iota(table.begin(), table.end(), 0.0F);
  Int8Bound bound;
  bound.Add(std::vector<uint8_t>{0, 7, 3}, table);
  EXPECT_EQ(bound.bound(), 7);
  bound.Add(std::vector<uint8_t>{128}, table);
  EXPECT_EQ(bound.bound(), 0);
}

}  // namespace
}  // namespace reticle::test
