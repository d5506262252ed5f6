// The parts of the load tester on which its figures rest.

#include <cmath>
#include <cstring>
#include <thread>

#include "cli/load/command.h"
#include "cli/load/measurement.h"
#include "cli/load/verifier.h"
#include "reticle/embedded.h"
#include "tests/support/status_matchers.h"

namespace reticle::load {
namespace {

using namespace std::chrono_literals;
using test::Must;

int PixelsThatDiffer(Bytes a, Bytes b, size_t pixel_bytes) {
  int differ = 0;
  for (size_t at = 0; at < a.size(); at += pixel_bytes) {
    differ += std::memcmp(&a[at], &b[at], pixel_bytes) != 0 ? 1 : 0;
  }
  return differ;
}

TEST(Simulation, EachUpdateChangesAsManyPixelsAsItSays) {
  for (const PixelType type : kPixelTypes) {
    for (const auto& [update, pixels] :
         {std::pair(Update::kStatic, 0), {Update::kPoint, 2}, {Update::kChanging, 1200}}) {
      const Work work{.reticle = {30, 40}, .update = update, .type = type};
      const Backgrounds backgrounds(work);
      Simulation played(work, backgrounds, 3);
      for (int frame = 1; frame < 10; ++frame) {
        Simulation fresh(work, backgrounds, 3);
        EXPECT_EQ(PixelsThatDiffer(fresh.MakeScene(frame - 1).bytes(),
                                   played.MakeScene(frame).bytes(), PixelBytes(type)),
                  pixels);
      }
    }
  }
}

TEST(Simulation, OffsetsCoverTheirWholeRange) {
  const Work work{.reticle = {5, 4}, .scan = ScanKind::kConical, .samples = 500};
  const Backgrounds backgrounds(work);
  const Samples samples = Simulation(work, backgrounds, 0).MakeSamples(0, {});
  EXPECT_EQ(std::ranges::min(samples.offsets, {}, &Offset::dx).dx, -2);
  EXPECT_EQ(std::ranges::max(samples.offsets, {}, &Offset::dx).dx, 2);
  EXPECT_EQ(std::ranges::min(samples.offsets, {}, &Offset::dy).dy, -3);
  EXPECT_EQ(std::ranges::max(samples.offsets, {}, &Offset::dy).dy, 2);
}

TEST(Simulation, SkyPansByFractionsOfAPixelAndEverySourceChanges) {
  const Work work{.reticle = {30, 40}, .update = Update::kLayers};
  const Backgrounds backgrounds(work);
  Simulation simulation(work, backgrounds, 3);
  simulation.UseImages(SetId{1}, SetId{2});
  const auto layers_of = [&](int frame) {
    const std::span<const Layer> layers = simulation.MakeScene(frame).layers();
    return std::vector(layers.begin(), layers.end());
  };
  for (int frame = 0; frame < 500; ++frame) {
    const std::vector<Layer> before = layers_of(frame);
    const std::vector<Layer> after = layers_of(frame + 1);
    ASSERT_EQ(after.size(), 17);
    EXPECT_LT(std::abs(after[0].dx - before[0].dx), 1);
    EXPECT_LE(std::abs(after[0].dx), 20);
    EXPECT_NE(after[0].dy, before[0].dy);
    for (int i = 1; i < 17; ++i) {
      EXPECT_TRUE(after[i].dx != before[i].dx && after[i].angle != before[i].angle &&
                  after[i].gain != before[i].gain);
    }
  }
}

TEST(Verifier, CatchesOneWrongBit) {
  const Work work{.reticle = {1, 1}, .samples = 1, .reticles = 1};
  const Backgrounds backgrounds(work);
  float mask = 0;
  float light = 0;
  FillReticle(0, 0, {&mask, 1});
  std::memcpy(&light, backgrounds[0].data(), sizeof(light));
  const double right = double{mask} * light;
  const SavedAnswer saved[] = {{0, {right}}, {0, {std::nextafter(right, 2.0)}}, {0, {}}};
  EXPECT_EQ(Must(Verifier(work, backgrounds).CountMismatches(0, saved)), 2);
}

TEST(Statistics, QuantilesAreWithinHalfAPercent) {
  Latencies odd, all;
  for (int i = 1; i <= 1000; ++i) (i % 2 == 1 ? odd : all).Add(Microseconds(10 * i));
  all.Merge(odd);
  EXPECT_NEAR(all.Quantile(0.5).count(), 5000, 25.1);
  EXPECT_NEAR(all.Quantile(0.99).count(), 9900, 49.7);
  EXPECT_EQ(all.max().count(), 10000);
}

// The expected values are scipy.stats.t.ppf(0.95, freedom), from SciPy 1.17.
TEST(Statistics, StudentsPercentileIsSciPys) {
  const std::pair<int, double> expected[] = {
      {1, 6.313751514675037},        {2, 2.9199855803537242},        {3, 2.3533634348018233},
      {4, 2.1318467863266495},       {29, 1.6991270265334972},       {30, 1.697260886593957},
      {100, 1.6602343260853392},     {999, 1.646380345427535},       {1000, 1.6463788172854643},
      {1000000, 1.6448551507220404}, {2147483646, 1.644853627661033}};
  for (const auto& [freedom, percentile] : expected) {
    EXPECT_NEAR(StudentPercentile95(freedom), percentile, 1e-12) << freedom;
  }
}

TEST(Statistics, IntervalIsStudents) {
  RunningMean values;
  values.Add(9);
  EXPECT_EQ(values.estimate().mean, 9);
  EXPECT_FALSE(values.estimate().margin);
  for (const double value : {10, 11, 14}) values.Add(value);
  EXPECT_EQ(values.estimate().mean, 11);
  EXPECT_NEAR(values.estimate().margin.value_or(0), 2.3533634348018233 * std::sqrt(14.0 / 3) / 2,
              1e-12);
}

// The squares of these values differ only in digits that a double does not hold.
TEST(Statistics, ManyCloseValuesKeepTheirSpread) {
  RunningMean values;
  for (int i = 0; i < 10000; ++i) values.Add(i % 2 == 0 ? 1e9 + 1 : 1e9 - 1);
  EXPECT_EQ(values.count(), 10000);
  EXPECT_NEAR(values.estimate().mean, 1e9, 1e-3);
  EXPECT_NEAR(values.estimate().margin.value_or(0), StudentPercentile95(9999) / std::sqrt(9999),
              1e-6);
}

TEST(Measurement, RepeatsHaveNoCapAndStopWhenPreciseEnough) {
  const Client client = Must(StartEmbedded({.backend = "cpu", .threads = 1}));
  Case what{.work = {.reticle = {8, 8}}, .pace = {.warm_up = 0s, .frames = 2}, .repeats = 100};
  const Measurement all = Must(Measure(client, what));
  EXPECT_EQ(all.rates.count(), 100);
  EXPECT_EQ(all.total.frames(), 200);
  EXPECT_EQ(all.mismatches, 0);

  // No five rates are so scattered that their margin is three times their mean.
  what.precision = 3;
  EXPECT_EQ(Must(Measure(client, what)).rates.count(), 5);
}

TEST(Capacity, SearchFindsEveryThreshold) {
  for (int threshold = 0; threshold <= 22; ++threshold) {
    EXPECT_EQ(Must(FindGreatest(20, [&](int count) { return count <= threshold; })),
              std::min(threshold, 20));
  }
}

// Takes 2 ms or more over each frame.
class SlowClient final : public SimulatedClient {
  void Prepare() override {}
  absl::StatusOr<Timings> Exchange() override { return Receive(); }
  absl::Status Send() override { return absl::OkStatus(); }
  absl::StatusOr<Timings> Receive() override {
    std::this_thread::sleep_for(2ms);
    return Timings{};
  }
  int64_t sent_bytes() const override { return 0; }
};

TEST(Trial, LatencyCountsFromWhenAFrameWasDue) {
  const auto slow = [](int) { return std::make_shared<SlowClient>(); };
  const Tally tally = Must(RunTrial(2, {.warm_up = 0s, .frames = 30, .rate = 1000}, slow, ""));
  EXPECT_EQ(tally.frames(), 60);
  // The last was due within 30 ms, and could not be answered before 60.
  EXPECT_GE(tally.latencies.max(), 30ms);
}

}  // namespace
}  // namespace reticle::load
