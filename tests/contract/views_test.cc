// Stacks whose frames have views, or come in parts.
#include "core/model/limit_checks.h"
#include "core/planning/partial_frames.h"
#include "tests/contract/contract.h"
#include "tests/contract/stacks.h"
#include "tests/support/sparse.h"

namespace reticle::test {
namespace {

// Runs `stack` on all but the first of the scenes. With `is_partial`, it brings only its runs. Its
// rows have a gap between them, which must not be written.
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
  const int64_t samples = std::ssize(stack.scan.placements);
  stack.pitch = samples + 1;
  std::vector<double> rows(stack.frames * stack.pitch, kUnwritten);
  stack.scan.scene = {nullptr, scenes[0].shape, scenes[0].type, stack.scan.scene.missing};
  stack.scan.radiances = std::span(rows).first(samples);
  Must(lane.Run({.stacks = {&stack, 1}}));
  std::vector<uint64_t> bits = Bits(rows);
  EXPECT_EQ(std::erase(bits, std::bit_cast<uint64_t>(kUnwritten)), stack.frames);
  return bits;
}

// The radiance of a reticle as large as the scene, at an offset that needs no rounding.
double DefinedBlend(const HostScene& scene, const HostSet& set, int32_t reticle,
                    SubpixelOffset offset) {
  const auto x = static_cast<int32_t>(std::floor(offset.dx));
  const auto y = static_cast<int32_t>(std::floor(offset.dy));
  const std::vector<Placement> square{
      {reticle, -y, x}, {reticle, -y, x + 1}, {reticle, -y - 1, x}, {reticle, -y - 1, x + 1}};
  const std::vector<double> at = DefinedRadiances(scene, set, square);
  const auto between = [](double t, double a, double b) {
    return t == 0 ? a : (1 - t) * a + t * b;
  };
  const double s = offset.dx - x;
  return WithCanonicalNan(
      between(offset.dy - y, between(s, at[0], at[1]), between(s, at[2], at[3])) + 0.0);
}

TEST_P(Contract, AFramesViewMovesEveryPlacement) {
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
    std::vector<FrameViews> views;
    std::vector<double> expected;
    for (int32_t frame = 1; frame < std::ssize(scenes); ++frame) {
      const int32_t most = random.OneIn(8) ? 200 : 2;
      const Shift shift{far + random.Between(-most, most), random.Between(-most, most) - far};
      views.push_back({.shifts = {shift.down, shift.right, 1, 1}, .first = frame});
      std::vector<Placement> moved = at;
      for (Placement& one : moved)
        one = {one.reticle, one.top + shift.down, one.left + shift.right};
      std::ranges::copy(DefinedRadiances(scenes[frame], set, moved), std::back_inserter(expected));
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

TEST_P(Contract, ViewsAreBlendedIntoARowForEachFrame) {
  Random random(3);
  const auto quarters = [&] { return random.Between(-12, 12) / 4.0; };
  for (int trial = 0; trial < 9; ++trial) {
    // The last has more sums than a lane has room for. Its samples repeat, to keep the test quick.
    const bool is_long = trial == 8;
    const Shape shape = is_long ? Shape{3, 5} : Shape{random.Between(6, 20), 50 * (1 + trial % 3)};
    const HostSet set = MostlyZeroSet(random, {shape, 4}, trial % 2 == 0);
    std::vector<HostScene> scenes =
        RandomScenes(random, trial == 0 ? 2 : 20, shape, kAllPixelTypes[trial * 2 % 16]);
    Spoil(random, scenes.back());
    constexpr int kDistinct = 12;
    const int64_t count = is_long ? StackScan::kMostBlendedSamples : kDistinct;
    std::vector<SubpixelOffset> own(kDistinct, {quarters(), quarters()});
    for (int i = 9; i < kDistinct && trial % 4 != 1; ++i) own[i] = {quarters(), quarters()};
    SampleList samples;
    Indices reticles;
    const auto distinct = [&](int64_t sample) {
      return static_cast<int32_t>(sample * kDistinct / count);
    };
    for (int64_t i = 0; i < count; ++i) {
      reticles.values.push_back(distinct(i) % 4);
      samples.dx.push_back(own[distinct(i)].dx);
      samples.dy.push_back(own[distinct(i)].dy);
    }
    samples.masks = reticles;

    std::vector<SubpixelOffset> drift;
    std::vector<double> expected;
    for (size_t frame = 1; frame < scenes.size(); ++frame) {
      const auto [dx, dy] = drift.emplace_back(SubpixelOffset{quarters(), quarters()});
      std::vector<double> row(kDistinct);
      for (int i = 0; i < kDistinct; ++i)
        row[i] = DefinedBlend(scenes[frame], set, i % 4, {own[i].dx + dx, own[i].dy + dy});
      for (int64_t i = 0; i < count; ++i) expected.push_back(row[distinct(i)]);
    }

    const FrameOffsets offsets =
        Must(FrameOffsets::For(samples, set.shape, shape, Edge::kZero, WidestLimits()));
    const std::vector<FrameViews> views = offsets.ViewsOf(drift);
    const std::vector<SubpixelOffset> sample_offsets = offsets.SampleOffsets();
    for (DeviceSet on_device : {Upload(set), UploadSparse(set)}) {
      on_device.int8_bound = trial % 2 == 0 ? 128 : 0;
      const StackScan stack{.scan = {.set = on_device, .placements = offsets.placed().placements},
                            .views = views,
                            .most_views = kMostViews,
                            .sample_offsets = sample_offsets};
      ASSERT_EQ(RunFromSecond(*lane_, scenes, stack), Bits(expected)) << trial;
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
