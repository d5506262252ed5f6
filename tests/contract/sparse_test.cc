// Sparse sets have the bits of the same masks dense.
#include "tests/support/sparse.h"

#include "core/model/sparse_builder.h"
#include "tests/contract/contract.h"
#include "tests/contract/stacks.h"

namespace reticle::test {
namespace {

TEST_P(Contract, SparseSetsHaveTheDefinedBitsInScans) {
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const Shape shape{random.Between(1, 60), random.Between(1, 400)};
    const HostSet set = MostlyZeroSet(random, {{random.Between(1, 50), random.Between(1, 300)}, 5});
    HostScene scene = RandomScene(random, shape, kPixelTypes[trial % 4]);
    for (int i = 0; i < trial % 3 * 10; ++i) Spoil(random, scene);
    const std::vector<Placement> at = RandomPlacements(random, 12, set.shape, shape);
    ASSERT_EQ(Bits(Run(Upload(scene), UploadSparse(set), at)),
              Bits(DefinedRadiances(scene, set, at)))
        << trial;
  }
}

TEST_P(Contract, SparseSetsHaveTheDefinedBitsInStacksOfEveryType) {
  Random random(2);
  int trial = 0;
  for (const PixelType type : kAllPixelTypes) {
    for (const int frames : {1, 5, 37}) {
      const Shape shape{random.Between(9, 20), random.Between(100, 200)};
      const bool of_integers = ++trial % 2 == 0;
      const HostSet set = MostlyZeroSet(random, {{shape.height, shape.width - 3}, 6}, of_integers);
      std::vector<HostScene> scenes = RandomScenes(random, frames, shape, type);
      for (int i = 0; i < 6; ++i) Spoil(random, scenes[random.Between(0, frames - 1)]);
      std::vector<Placement> at = AllAt(random, 7, 6, 0, 1);
      std::ranges::copy(RandomPlacements(random, 2, set.shape, shape), std::back_inserter(at));
      Scan scan{.set = UploadSparse(set), .placements = at};
      scan.set.int8_bound = of_integers ? 128 : 0;
      SCOPED_TRACE(trial);
      const std::vector<uint64_t> expected = DefinedRows(scenes, set, at);
      ASSERT_EQ(Bits(RunStack(*lane_, scenes, scan)), expected);
      ASSERT_EQ(Bits(RunStack(*lane_, scenes, scan, 1001)), expected);
      ASSERT_EQ(Bits(RunStack(*lane_, scenes, scan, SIZE_MAX, PixelOrder::kColumnMajor)), expected);

      scan.scene.missing = Missing::kSkip;
      const std::vector<double> skipped = RunStack(*lane_, scenes, scan);
      for (HostScene& scene : scenes)
        std::ranges::replace_if(scene.values, [](double pixel) { return std::isnan(pixel); }, 0);
      ASSERT_EQ(Bits(skipped), DefinedRows(scenes, set, at));
    }
  }
}

TEST_P(Contract, SparseSetKeepsTheOrderOfBlocksAndOfFullTiles) {
  Random random(3);
  // The first has 40 blocks of tiles, and so two in some accumulators.
  for (const Shape shape : {Shape{65536, 513}, Shape{9000, 3}, Shape{19, 300}}) {
    const Shape open{shape.height, std::min(shape.width, shape.height > 9000 ? 3 : 300)};
    HostSet set = FlatSet({shape, 1}, 0);
    for (int i = 0; i < 60'000; ++i) {
      const int64_t row = random.Between(0, open.height - 1);
      set.pixels[row * shape.width + random.Between(0, open.width - 1)] = random.Pixel<float>();
    }
    const DeviceScene scene = Upload(RandomScene(random, open, PixelType::kFloat32));
    const std::vector<Placement> at(1);
    EXPECT_EQ(Bits(Run(scene, UploadSparse(set), at)), Bits(Run(scene, Upload(set), at)));
  }
}

TEST_P(Contract, SparseStackLargerThanOnePlanHasEveryRadiance) {
  Random random(4);
  constexpr Shape kShape{40, 4};
  const HostSet set = MostlyZeroSet(random, {kShape, 30});
  for (const auto& [frames, samples] : {std::pair(3, 20'000), {9000, 3}, {300, 5000}}) {
    const std::vector<HostScene> scenes = RandomScenes(random, frames, kShape, PixelType::kFloat64);
    const std::vector<Placement> at = AllAt(random, samples, 30, 0, 0);
    EXPECT_TRUE(Bits(RunStack(*lane_, scenes, {.set = UploadSparse(set), .placements = at})) ==
                Bits(RunStack(*lane_, scenes, {.set = Upload(set), .placements = at})));
  }
}

TEST_P(Contract, SparseSumThatUnderflowsOrIsEmptyIsNotNegativeZero) {
  const HostSet set{{{1, 2}, 2}, {0x1p-140F, 0, 0, 0}};
  const std::vector<Placement> at = {{0}, {1}};
  const DeviceScene scene = Upload(FlatScene({1, 2}, PixelType::kFloat64, -0x1p-1000));
  EXPECT_EQ(Bits(Run(scene, UploadSparse(set), at)), std::vector<uint64_t>(2));
  EXPECT_EQ(Bits(Run(scene, UploadSparse(FlatSet(set.shape, 0)), at)), std::vector<uint64_t>(2));
}

TEST(SparseBuilder, FindsTheSameEntriesInEveryEncodingAndAnyPieces) {
  Random random(5);
  const auto bytes_of = [](SparseBuilder& builder) {
    const Bytes bytes = std::as_bytes(builder.entries());
    return std::vector(bytes.begin(), bytes.end());
  };
  for (int trial = 0; trial < 30; ++trial) {
    HostSet set = FlatSet({{random.Between(20, 40), random.Between(20, 300)}, 4}, -0.0F);
    std::vector<uint8_t> codes(set.pixels.size(), 1);
    for (int i = 0; i < 30; ++i) {
      const int32_t at = random.Between(0, static_cast<int32_t>(codes.size()) - 1);
      set.pixels[at] = 3;
      codes[at] = 0;
    }
    const std::vector<SparseRecord> records = RecordsOf(set);
    SparseBuilder expected(set.shape, std::ssize(records) - 4);
    Must(expected.Add(std::as_bytes(std::span(records))));

    std::vector<float> table(trial % 3 == 0 ? 0 : trial % 3 == 1 ? 2 : 256);
    std::vector<std::byte> bits(set.shape.bytes(Encoding::kBits));
    PackBits(codes, set.shape.reticle.width, bits.data());
    if (!table.empty()) table[0] = 3;
    Bytes rest = table.empty()       ? std::as_bytes(std::span(set.pixels))
                 : table.size() == 2 ? bits
                                     : std::as_bytes(std::span(codes));
    SparseBuilder found(set.shape, table);
    for (size_t size = 0; !rest.empty(); rest = rest.subspan(size)) {
      size = std::min<size_t>(rest.size(), size_t{table.empty() ? 4U : 1U} * random.Between(1, 99));
      Must(found.Add(rest.first(size)));
    }
    ASSERT_EQ(found.index().reticles.size(), 4);
    ASSERT_EQ(found.index().reticles[3].box, expected.index().reticles[3].box);
    ASSERT_EQ(bytes_of(found), bytes_of(expected)) << trial;
  }
  const HostSet dense = RandomSet(random, {{30, 30}, 2});
  EXPECT_FALSE(SparseBuilder(dense.shape, std::span<const float>())
                   .Add(std::as_bytes(std::span(dense.pixels)))
                   .ok());
}

}  // namespace
}  // namespace reticle::test
