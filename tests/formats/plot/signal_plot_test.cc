#include <algorithm>
#include <cfloat>
#include <cmath>

#include "formats/output/signal_writer.h"
#include "formats/plot/axis.h"
#include "formats/plot/envelope.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using formats::PlotAxis;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> Labels(const PlotAxis& axis) {
  std::vector<std::string> labels;
  for (const PlotAxis::Tick& tick : axis.Ticks()) labels.push_back(tick.label);
  return labels;
}

TEST(PlotAxisTest, TicksAreRoundAndDistinct) {
  EXPECT_THAT(Labels(PlotAxis::ForValues(-0.3, 0.6)),
              ElementsAre("-0.4", "-0.2", "0", "0.2", "0.4", "0.6"));
  EXPECT_THAT(Labels(PlotAxis::ForValues(7000000.1, 7000001.9)),
              ElementsAre("7000000.0", "7000000.5", "7000001.0", "7000001.5", "7000002.0"));
  EXPECT_THAT(Labels(PlotAxis::ForValues(0, 2e-12)),
              ElementsAre("0", "5.0e-13", "1.0e-12", "1.5e-12", "2.0e-12"));
  EXPECT_THAT(Labels(PlotAxis::ForCount(0, 19)), ElementsAre("0", "5", "10", "15"));
  EXPECT_THAT(Labels(PlotAxis::ForCount(0, 0)), ElementsAre("0", "1"));
}

TEST(PlotAxisTest, HoldsAnyFiniteRange) {
  const std::pair<double, double> ranges[] = {
      {0, 0}, {-5, -5}, {-DBL_MAX, DBL_MAX}, {0, DBL_TRUE_MIN}, {1, 1 + DBL_EPSILON}};
  for (const auto& [least, greatest] : ranges) {
    const PlotAxis axis = PlotAxis::ForValues(least, greatest);
    EXPECT_NEAR(axis.Place(least), 0.5, 0.501) << least;
    EXPECT_NEAR(axis.Place(greatest), 0.5, 0.501) << greatest;
    EXPECT_NEAR(axis.Ticks().size(), 7, 4) << greatest;
  }
}

TEST(SignalEnvelopeTest, KeepsPeaksAndGapsInBoundedMemory) {
  Values signal(1000003, 1);
  signal[123457] = 9;
  signal[500000] = INFINITY;
  signal.back() = -4;
  formats::SignalEnvelope envelope;
  envelope.Add(signal);
  EXPECT_LE(envelope.buckets().size(), 2048U);
  formats::SignalEnvelope::Bucket all;
  for (const auto& bucket : envelope.buckets()) all.Merge(bucket);
  EXPECT_THAT(*all.greatest, testing::FieldsAre(123457, 9));
  EXPECT_THAT(*all.least, testing::FieldsAre(1000002, -4));
  EXPECT_TRUE(all.has_gap);
}

class SignalPlotTest : public FileTest {
 protected:
  std::string Plot(const Values& signal) const {
    const auto plot = Must(formats::OpenSignalPlot(Path("p.svg")));
    Must(plot->Add(0, signal));
    Must(plot->Commit());
    return Contents(Path("p.svg"));
  }
};

TEST_F(SignalPlotTest, BreaksTheLineWhereValuesAreNotFinite) {
  const std::string svg = Plot({0, 8, NAN, 4, -INFINITY});
  // The axes run from 56.3 to 920 across, and from 364 up to 56.
  EXPECT_THAT(svg, HasSubstr("d=\"M56.3 364.0h0L272.2 56.0M704.1 210.0h0\""));
  EXPECT_THAT(svg, HasSubstr("5 samples in 1 frame, 2 NaN or infinite"));
}

TEST_F(SignalPlotTest, DrawsAxesEvenWithNothingToShow) {
  for (const Values& signal : {Values{}, Values{NAN}, Values{3}}) {
    EXPECT_THAT(Plot(signal), testing::AllOf(HasSubstr(">Radiance<"), testing::EndsWith("</svg>\n"),
                                             testing::Not(HasSubstr("nan"))));
  }
}

TEST_F(SignalPlotTest, NeedsAnSvgName) {
  EXPECT_TRUE(Fails(formats::OpenSignalPlot(Path("p.png")), kInvalid, ".svg"));
}

}  // namespace
}  // namespace reticle::test
