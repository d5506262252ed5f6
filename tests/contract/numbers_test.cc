// Tests the value of one radiance: its bits, its accuracy, and what special numbers do to it.

#include <cfenv>
#include <limits>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "tests/contract/contract.h"
#include "util/float_environment.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr uint64_t kNanBits = 0x7FF8000000000000;

TEST(Reference, MeasuresErrorExactly) {
  const HostScene scene{{1, 3}, PixelType::kFloat64, {0x1p100, 3, -0x1p100}};
  const HostSet set = FlatSet({{1, 3}, 1}, 1);
  EXPECT_EQ(RelativeError(3, scene, set, {}), 0);
  EXPECT_EQ(RelativeError(2, scene, set, {}), 0x1p-101);
  EXPECT_EQ(RelativeError(4, scene, set, {}), 0x1p-101);
}

TEST_P(Contract, GoldenBitsOfNumericsVersion1) {
  const auto golden = [&](Shape shape) {
    return Bits(Run(GoldenScene(shape), GoldenSet(shape), {{}}))[0];
  };
  EXPECT_EQ(golden({3, 5}), 0x3FF387EE1CAE485A);
  EXPECT_EQ(golden({120, 117}), 0x4010AAC56BDF5391);
  EXPECT_EQ(golden({512, 512}), 0x405D9DA84B2D5813);
  EXPECT_EQ(golden({1100, 1030}), 0x407EF9954D5EBDB6);
}

TEST_P(Contract, RandomShapesTypesAndOffsets) {
  Random random(1);
  for (int trial = 0; trial < 60; ++trial) {
    const SetShape shape{{random.Between(1, 40), random.Between(1, 300)}, random.Between(1, 4)};
    const Shape scene{random.Between(1, 90), random.Between(1, 500)};
    ExpectRight(RandomScene(random, scene, kPixelTypes[trial % 4]), RandomSet(random, shape),
                RandomPlacements(random, 7, shape, scene), 1e-15);
  }
}

TEST_P(Contract, SizesOnEachSideOfATile) {
  Random random(2);
  for (const int32_t height : {1, 7, 8, 9, 17}) {
    for (const int32_t width : {1, 31, 32, 33, 127, 128, 129, 256, 257}) {
      ExpectRight(RandomScene(random, {height, width}, PixelType::kFloat64),
                  RandomSet(random, {{height, width}, 2}), {{0, 0, 0}, {1, 0, 0}});
    }
  }
}

TEST_P(Contract, LongestRowAndColumn) {
  Random random(3);
  for (const Shape shape : {Shape{1, 65536}, Shape{65536, 1}, Shape{1, 4099}, Shape{8193, 1}}) {
    ExpectRight(RandomScene(random, shape, PixelType::kFloat32), RandomSet(random, {shape, 2}),
                {{0, 0, 0}, {1, 0, 0}, {1, -shape.height / 2, shape.width / 2}});
  }
}

TEST_P(Contract, MoreBlocksThanAccumulators) {
  Random random(4);
  const SetShape shape{{65536, 513}, 1};
  const HostScene scene = RandomScene(random, {65536, 2}, PixelType::kFloat64);
  HostSet set = FlatSet(shape, 0);
  for (int64_t row = 0; row < 65536; ++row) set.pixels[row * 513 + 512] = random.Pixel<float>();
  const std::vector<Placement> placements = {{0, 0, -511}};
  EXPECT_EQ(Bits(Run(scene, set, placements)), Bits(DefinedRadiances(scene, set, placements)));
}

TEST_P(Contract, WindowsAtAndPastEveryEdge) {
  Random random(5);
  const Shape scene{30, 300};
  std::vector<Placement> placements;
  for (const int32_t top : {-19, -18, -8, -1, 0, 11, 12, 29, 30}) {
    for (const int32_t left : {-260, -259, -128, -33, -1, 0, 40, 41, 299, 300}) {
      placements.push_back({0, top, left});
    }
  }
  ExpectRight(RandomScene(random, scene, PixelType::kUint16), RandomSet(random, {{19, 260}, 1}),
              placements);
}

TEST_P(Contract, IllConditionedSums) {
  Random random(6);
  const Shape shape{66, 250};
  HostScene scene = FlatScene(shape, PixelType::kFloat64, 0);
  HostSet set = RandomSet(random, {shape, 1});
  // The second half cancels the first but for the last bit, over sixty orders of magnitude.
  const int64_t last = shape.pixels() - 1;
  for (int64_t i = 0; i <= last / 2; ++i) {
    scene.values[i] = std::ldexp(random.Signed(), random.Between(-100, 100));
    scene.values[last - i] = -std::nextafter(scene.values[i], 0.0);
    set.pixels[last - i] = set.pixels[i];
  }
  ExpectRight(scene, set, {{}});
}

TEST_P(Contract, SmallTermsSurviveALargeOne) {
  // Summed in reading order, every small term would be lost: an error of 5.8e-11.
  const Shape shape{512, 1024};
  HostScene scene = FlatScene(shape, PixelType::kFloat64, 0x1p-53);
  scene.at(0, 0) = 1;
  ExpectRight(scene, FlatSet({shape, 1}, 1), {{}});
}

TEST_P(Contract, MultiplyAndAddAreFused) {
  // The second product is 1 + 2^-23 + 2^-52 + 2^-75, whose last term a rounding would drop.
  const HostScene scene{{2, 1}, PixelType::kFloat64, {-(1 + 0x1p-23 + 0x1p-52), 1 + 0x1p-52}};
  const HostSet set{{{2, 1}, 1}, {1, 1 + 0x1p-23F}};
  EXPECT_THAT(Run(scene, set, {{}}), ElementsAre(0x1p-75));
}

TEST_P(Contract, DenormalsCountWhateverTheHostProgramSet) {
  const Shape shape{16, 256};
  const DeviceScene floats = Upload(FlatScene(shape, PixelType::kFloat32, 0x1p-149));
  const DeviceScene doubles = Upload(FlatScene(shape, PixelType::kFloat64, 0x1p-1074));
  const DeviceSet tiny = Upload(FlatSet({shape, 1}, 0x1p-149F));
  const DeviceSet ones = Upload(FlatSet({shape, 1}, 1));
  Random random(7);
  const HostScene scene = RandomScene(random, shape, PixelType::kFloat64);
  const HostSet set = RandomSet(random, {shape, 1});
  const std::vector<Placement> placements(200);
  std::vector<double> radiances[3];
  {
    const StandardFloatEnvironment restored_afterwards;
    std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040);  // Flush to zero, and denormals are zero.
#endif
    radiances[0] = Run(floats, tiny, placements);
    radiances[1] = Run(doubles, ones, placements);
    radiances[2] = Run(scene, set, placements);
  }
  EXPECT_THAT(radiances[0], testing::Each(0x1p-286));
  EXPECT_THAT(radiances[1], testing::Each(0x1p-1062));
  EXPECT_EQ(Bits(radiances[2]), Bits(DefinedRadiances(scene, set, placements)));
}

TEST_P(Contract, ZeroIsNeverNegative) {
  const Shape shape{8, 128};
  const std::vector<Placement> placements = {{0, 0, 0}, {0, 3, 5}, {0, 8, 0}};
  EXPECT_THAT(Bits(Run(FlatScene(shape, PixelType::kFloat64, 0x1p-1074),
                       FlatSet({shape, 1}, -0x1p-10F), placements)),
              testing::Each(0));
}

TEST_P(Contract, NanReachesOnlyTheWindowsThatCoverIt) {
  for (const PixelType type : {PixelType::kFloat32, PixelType::kFloat64}) {
    for (const Shape shape : {Shape{8, 128}, Shape{5, 37}, Shape{9, 130}}) {
      HostScene scene = FlatScene({40, 400}, type, 1);
      scene.at(20, 200) = std::bit_cast<double>(uint64_t{0xFFFC000000000000});
      const int32_t above = 20 - shape.height;
      const int32_t beside = 200 - shape.width;
      const uint64_t clean = Bits(std::vector{static_cast<double>(shape.pixels())})[0];
      EXPECT_THAT(Bits(Run(scene, FlatSet({shape, 1}, 1),
                           {{0, above, 200},
                            {0, 21, 200},
                            {0, 20, beside},
                            {0, 20, 201},
                            {0, above + 1, beside + 1},
                            {0, 20, 200}})),
                  ElementsAre(clean, clean, clean, clean, kNanBits, kNanBits));
    }
  }
}

TEST_P(Contract, InfinitiesFollowIeeeRules) {
  const HostScene scene{{1, 3}, PixelType::kFloat32, {kInfinity, kInfinity, 2}};
  const HostSet set{{{1, 2}, 4}, {1, 1, -1, -1, 1, -1, 0, 1}};
  EXPECT_THAT(Bits(Run(scene, set, {{0, 0, 0}, {1, 0, 0}, {2, 0, 0}, {3, 0, 1}, {0, 0, 2}})),
              ElementsAre(Bits(std::vector{kInfinity})[0], Bits(std::vector{-kInfinity})[0],
                          kNanBits, Bits(std::vector{2.0})[0], Bits(std::vector{2.0})[0]));
}

TEST_P(Contract, EqualValuesGiveEqualBitsInEveryType) {
  Random random(8);
  HostScene scene = RandomScene(random, {50, 333}, PixelType::kUint8);
  const HostSet set = RandomSet(random, {{21, 200}, 3});
  const std::vector<Placement> placements = RandomPlacements(random, 9, set.shape, scene.shape);
  const std::vector<uint64_t> expected = Bits(DefinedRadiances(scene, set, placements));
  for (const PixelType type : kPixelTypes) {
    scene.type = type;
    EXPECT_EQ(Bits(Run(scene, set, placements)), expected) << ToString(type);
  }
}

TEST_P(Contract, OnesPastWhatAFloatCanCount) {
  const Shape shape{4097, 4097};
  EXPECT_THAT(Run(FlatScene(shape, PixelType::kUint8, 1), FlatSet({shape, 1}, 1), {{}}),
              ElementsAre(16785409));
}

TEST_P(Contract, SetOfMoreThanTwoGibibytes) {
  Random random(9);
  const SetShape shape{{65, 130}, 65536};
  ASSERT_GT(shape.bytes(), int64_t{1} << 31);
  const HostScene scene = RandomScene(random, shape.reticle, PixelType::kFloat32);
  HostSet used = RandomSet(random, {shape.reticle, 3});
  const std::vector<Placement> placements = {{0, 0, 0}, {63535, 0, 0}, {65535, 0, 0}};
  std::byte* pixels = Allocate(shape.bytes());
  for (int i = 0; i < 3; ++i) {
    Must(backend_->Write(pixels + SetShape{shape.reticle, placements[i].reticle}.bytes(),
                         std::as_bytes(used.reticle(i))));
  }
  EXPECT_EQ(Bits(Run(Upload(scene), {reinterpret_cast<const float*>(pixels), shape}, placements)),
            Bits(DefinedRadiances(scene, used, {{{0, 0, 0}, {1, 0, 0}, {2, 0, 0}}})));
}

}  // namespace
}  // namespace reticle::test
