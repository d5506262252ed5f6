// Stacks whose frames have views, or come in parts.
#include "core/planning/partial_frames.h"
#include "tests/contract/contract.h"
#include "tests/contract/stacks.h"
#include "tests/support/sparse.h"

namespace reticle::test {
namespace {

// Runs `stack` on all but the first of the scenes. With `is_partial`, it brings only its runs.
std::vector<uint64_t> RunFromSecond(Lane& lane, std::span<const HostScene> scenes,
                                    StackScan stack) {
  const int bytes = PixelBytes(scenes[0].type);
  std::vector<std::byte> pixels;
  for (const HostScene& scene : scenes) {
    std::vector<std::byte> frame = scene.Pack(scene.whole());
    if (stack.is_partial) {
      std::vector<std::byte> part(PixelsIn(stack.runs) * bytes);
      PackRuns(frame.data(), stack.runs, bytes, part.data());
      frame = part;
    }
    pixels.insert(pixels.end(), frame.begin(), frame.end());
  }
  const ByteRope rope({Bytes(pixels)});
  stack.pixels = &rope;
  stack.first_frame = 1;
  stack.frames = std::ssize(scenes) - 1;
  stack.pitch = std::ssize(stack.scan.placements);
  std::vector<double> rows(
      (stack.views.empty() ? stack.frames : std::ssize(stack.views)) * stack.pitch, kUnwritten);
  stack.scan.scene = {nullptr, scenes[0].shape, scenes[0].type, stack.scan.scene.missing};
  stack.scan.radiances = std::span(rows).first(stack.pitch);
  Must(lane.Run({.stacks = {&stack, 1}}));
  return Bits(rows);
}

TEST_P(Contract, EachViewOfAFrameMovesEveryPlacement) {
  Random random(1);
  for (int trial = 0; trial < 32; ++trial) {
    const Shape shape{random.Between(10, 24), random.Between(60, 170)};
    const Shape reticle =
        trial % 3 == 0 ? shape : Shape{random.Between(1, 18), 32 * (1 + trial % 5)};
    const HostSet set = MostlyZeroSet(random, {reticle, 4}, trial % 2 == 0);
    std::vector<HostScene> scenes =
        RandomScenes(random, trial % 7 == 0 ? 2 : 20, shape, kAllPixelTypes[trial / 2]);
    for (int i = 0; i < 5; ++i) Spoil(random, scenes.back());
    // The placements may be far outside, and be brought back by the shifts.
    const int32_t far = trial % 4 == 0 ? 1 << 20 : 0;
    std::vector<Placement> at = AllAt(random, 9, 4, 2 - far, 5 + far);
    at.push_back({3, -far, far - 4});
    std::vector<FrameView> views;
    std::vector<double> expected;
    for (int32_t frame = 1; frame < std::ssize(scenes); ++frame) {
      for (int count = random.Between(1, 3); count > 0; --count) {
        const int32_t most = random.OneIn(8) ? 200 : 2;
        const Shift shift{far + random.Between(-most, most), random.Between(-most, most) - far};
        views.push_back({frame, shift});
        std::vector<Placement> moved = at;
        for (Placement& one : moved)
          one = {one.reticle, one.top + shift.down, one.left + shift.right};
        std::ranges::copy(DefinedRadiances(scenes[frame], set, moved),
                          std::back_inserter(expected));
      }
    }
    for (DeviceSet on_device : {Upload(set), UploadSparse(set)}) {
      on_device.int8_bound = trial % 2 == 0 ? 128 : 0;
      ASSERT_EQ(RunFromSecond(*lane_, scenes,
                              {.scan = {.set = on_device, .placements = at}, .views = views}),
                Bits(expected))
          << trial;
    }
  }
}

TEST_P(Contract, PartialFramesAreDarkOutsideTheirRuns) {
  Random random(2);
  for (const PixelType type : kAllPixelTypes) {
    const Shape shape{20, 150};
    std::vector<HostScene> scenes = RandomScenes(random, random.OneIn(3) ? 2 : 12, shape, type);
    for (int i = 0; i < 30; ++i) Spoil(random, scenes.back());
    std::vector<PixelRun> runs;
    for (int32_t first = random.Between(0, 1); first < shape.pixels() - 200;) {
      runs.push_back({first, random.Between(1, 200)});
      first += runs.back().count + random.Between(0, 300);
    }
    const HostSet set = MostlyZeroSet(random, {shape, 5});
    const std::vector<Placement> at = AllAt(random, 9, 5, 0, 0);
    const Missing missing = random.OneIn(2) ? Missing::kSkip : Missing::kNan;
    std::vector<HostScene> dark;
    std::vector<double> expected;
    for (const HostScene& scene : scenes) {
      HostScene& part = dark.emplace_back(FlatScene(shape, type, 0));
      for (const PixelRun run : runs)
        std::copy_n(&scene.values[run.first], run.count, &part.values[run.first]);
      HostScene read = part;
      if (missing == Missing::kSkip)
        std::ranges::replace_if(read.values, [](double pixel) { return std::isnan(pixel); }, 0);
      if (dark.size() > 1)
        std::ranges::copy(DefinedRadiances(read, set, at), std::back_inserter(expected));
    }
    for (const DeviceSet& on_device : {Upload(set), UploadSparse(set)}) {
      StackScan stack{.scan = {{.missing = missing}, on_device, at}, .runs = runs};
      ASSERT_EQ(RunFromSecond(*lane_, dark, stack), Bits(expected)) << ToString(type);
      stack.is_partial = true;
      ASSERT_EQ(RunFromSecond(*lane_, scenes, stack), Bits(expected)) << ToString(type);
    }
  }
}

}  // namespace
}  // namespace reticle::test
