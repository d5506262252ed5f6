// With Missing::kSkip, each NaN becomes +0 on its way to the device, and nothing else changes.

#include "tests/contract/contract.h"

namespace reticle::test {
namespace {

TEST_P(Contract, NansAreSkippedInEditsAndStacks) {
  Random random(1);
  const Shape shape{9, 135};
  const HostSet set = RandomSet(random, {shape, 40});
  std::vector<Placement> placements(40);
  for (int32_t i = 0; i < 40; ++i) placements[i].reticle = i;
  for (const PixelType type : kPixelTypes) {
    constexpr int32_t kFrames = 70;
    HostScene frames = RandomScene(random, {kFrames * shape.height, shape.width}, type);
    for (int i = 0; i < 40; ++i) Spoil(random, frames);
    if (type == PixelType::kFloat32 || type == PixelType::kFloat64) {
      frames.values.front() = frames.values[shape.pixels() - 1] = frames.values.back() = -NAN;
    }
    std::vector<double> expected;
    for (int64_t frame = 0; frame < kFrames; ++frame) {
      HostScene cleared = FlatScene(shape, type, 0);
      for (int64_t i = 0; i < shape.pixels(); ++i) {
        const double pixel = frames.values[frame * shape.pixels() + i];
        cleared.values[i] = std::isnan(pixel) ? 0 : pixel;
      }
      std::ranges::copy(DefinedRadiances(cleared, set, placements), std::back_inserter(expected));
    }

    const std::vector<std::byte> pixels = frames.Pack(frames.whole());
    DeviceScene scene = Upload(FlatScene(shape, type, 1));
    scene.missing = Missing::kSkip;
    std::vector<double> rows(expected.size(), kUnwritten);
    const Scan scan{scene, Upload(set), placements, std::span(rows).first(40)};
    const Rect whole{0, 0, shape.height, shape.width};
    const ByteRope first({Bytes(pixels).first(pixels.size() / kFrames)});
    const Edit edit{scene, {&whole, 1}, &first};
    Must(lane_->Run({{&edit, 1}, {&scan, 1}}));
    EXPECT_EQ(Bits(scan.radiances), Bits(std::span(expected).first(40)));

    std::ranges::fill(rows, kUnwritten);
    const ByteRope all({Bytes(pixels)});
    const StackScan stack{scan, &all, 0, kFrames, 40};
    Must(lane_->Run({.stacks = {&stack, 1}}));
    EXPECT_EQ(Bits(rows), Bits(expected));
    EXPECT_EQ(pixels, frames.Pack(frames.whole()));
  }
}

}  // namespace
}  // namespace reticle::test
