// Pixels of every type and byte order have the bits of their values, on every path.

#include "tests/contract/stacks.h"

namespace reticle::test {
namespace {

TEST_P(Contract, StacksOfEveryTypeHaveTheDefinedBits) {
  Random random(1);
  const HostSet set = SparseSet(random, {{35, 133}, 7}, Encoding::kFloats);
  const DeviceSet uploaded = Upload(set);
  for (const PixelType type : kAllPixelTypes) {
    // Two frames run as scans, and so do a few samples at offsets of their own.
    for (const int frames : {2, 13}) {
      SCOPED_TRACE(absl::StrCat(frames, " frames of ", ToString(type)));
      std::vector<HostScene> scenes = RandomScenes(random, frames, {37, 140}, type);
      for (int i = 0; i < 6; ++i) Spoil(random, scenes[i % 2]);
      std::vector<Placement> placements = AllAt(random, 11, 7, random.Between(-3, 4), 9);
      if (random.OneIn(2)) placements.push_back({3, 1, -2});
      Scan scan{.set = uploaded, .placements = placements};
      const std::vector<uint64_t> expected = DefinedRows(scenes, set, placements);
      EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan)), expected);
      EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan, 1001)), expected);
      EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan, SIZE_MAX, PixelOrder::kColumnMajor)), expected);

      scan.scene.missing = Missing::kSkip;
      const std::vector<uint64_t> skipping = Bits(RunStack(*lane_, scenes, scan));
      EXPECT_EQ(Bits(RunStack(*lane_, scenes, scan, SIZE_MAX, PixelOrder::kColumnMajor)), skipping);
      for (HostScene& scene : scenes)
        std::ranges::replace_if(scene.values, [](double pixel) { return std::isnan(pixel); }, 0);
      EXPECT_EQ(skipping, DefinedRows(scenes, set, placements));
    }
  }
}

TEST_P(Contract, EditsOfEveryTypeReachEverySceneThatHoldsThem) {
  Random random(2);
  const Shape shape{9, 1100};
  const HostSet set = RandomSet(random, {shape, 1});
  const std::vector<Placement> placements(1);
  int pairs = 0;
  for (const PixelType held : kPixelTypes) {
    for (const PixelType type : kAllPixelTypes) {
      if (!Holds(held, type)) continue;
      ++pairs;
      HostScene scene = RandomScene(random, shape, type);
      if (IsFloat(type)) scene.at(3, 4) = NAN;
      const std::vector<std::byte> bytes = scene.Pack(scene.whole());
      // The cut falls inside a pixel.
      const ByteRope pixels({Bytes(bytes).first(77), Bytes(bytes).subspan(77)});
      DeviceScene edited = Upload(FlatScene(shape, held, 1));
      edited.missing = Missing::kSkip;
      const Rect whole = scene.whole();
      const Edit edit{edited, {&whole, 1}, &pixels, type};
      Must(lane_->Run({.edits = {&edit, 1}}));
      if (IsFloat(type)) scene.at(3, 4) = 0;
      EXPECT_EQ(Bits(Run(edited, Upload(set), placements)),
                Bits(DefinedRadiances(scene, set, placements)))
          << ToString(type) << " into " << ToString(held);
    }
  }
  EXPECT_EQ(pairs, 1 + 3 + 10 + 16);
}

TEST_P(Contract, EveryFloat16IsReadExactly) {
  constexpr int32_t kCount = 1 << 16;
  std::vector<uint16_t> all(kCount);
  std::vector<double> expected;
  for (int32_t bits = 0; bits < kCount; ++bits) {
    all[bits] = bits;
    const double value = ValueOfFloat16(bits);
    expected.push_back(value == 0 ? 0 : WithCanonicalNan(value));
  }
  const ByteRope pixels({std::as_bytes(std::span(all))});
  std::vector<double> rows(kCount, kUnwritten);
  const Placement at;
  const Scan scan{{nullptr, {1, 1}, PixelType::kFloat16},
                  Upload(FlatSet({{1, 1}, 1}, 1)),
                  {&at, 1},
                  std::span(rows).first(1)};
  const StackScan stack{scan, &pixels, 0, kCount, 1};
  Must(lane_->Run({.stacks = {&stack, 1}}));
  EXPECT_EQ(Bits(rows), Bits(expected));
}

TEST_P(Contract, IntegersOf32BitsAreNotRoundedToFloat32) {
  const HostSet set = FlatSet({{2, 40}, 1}, 0.5F);
  const std::vector<Placement> placements(50);
  for (const auto& [type, value] : {std::pair(PixelType::kUint32, 4294967295.0),
                                    {PixelType::kInt32, 2147483647.0},
                                    {PixelType::kBigInt32, -2147483647.0}}) {
    const std::vector<HostScene> scenes(40, FlatScene({2, 40}, type, value));
    const std::vector<double> rows =
        RunStack(*lane_, scenes, {.set = Upload(set), .placements = placements});
    EXPECT_EQ(std::ranges::count(rows, 40 * value), 40 * 50) << ToString(type);
  }
}

}  // namespace
}  // namespace reticle::test
