// Tests for the mistakes that tools which rotate and resize images are known to make.

#include <algorithm>
#include <numbers>
#include <numeric>

#include "tests/contract/templates.h"

namespace reticle::test {
namespace {

using ::testing::Each;

// NumPy's rot90.
HostTemplate Rot90(const HostTemplate& square) {
  HostTemplate turned = square;
  const int side = square.shape.width;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      turned.at(row, column) = square.at(column, side - 1 - row);
    }
  }
  return turned;
}

double Total(std::span<const float> pixels) {
  return std::accumulate(pixels.begin(), pixels.end(), 0.0);
}

TEST_P(Templates, QuarterTurnsAreRot90AtEvenAndOddSizes) {
  Random random(51);
  for (const int side : {64, 65}) {
    for (const Interpolation interpolation : kInterpolations) {
      HostTemplate image = RandomTemplate(random, {side, side});
      const Resampling resampling = Prepare(image, image.shape, interpolation);
      HostSet set = Render(resampling, 4);
      for (int k = 0; k < 4; ++k, image = Rot90(image)) {
        EXPECT_TRUE(std::ranges::equal(set.reticle(k), image.pixels))
            << Describe(resampling) << ", " << k << " quarters";
      }
    }
  }
}

TEST_P(Templates, ASquareOfOnesStaysAllOnesAtRightAngles) {
  const std::vector<double> degrees = {90, -90, 180, 360};
  for (const auto& [from, to] : {std::pair{64, 64}, {65, 65}, {30, 77}, {77, 30}}) {
    for (const Interpolation interpolation : kInterpolations) {
      const Resampling resampling = Prepare(FlatTemplate({from, from}, 1), {to, to}, interpolation);
      EXPECT_THAT(Render(resampling, 4).pixels, Each(1)) << Describe(resampling);
      EXPECT_THAT(RunAngles(Upload(FlatScene({to, to}, PixelType::kUint8, 1)), resampling, degrees,
                            std::vector<Placement>(degrees.size())),
                  Each(to * to))
          << Describe(resampling);
    }
  }
}

TEST_P(Templates, APointBehindAWedgePeaksAtItsAngleCounterClockwise) {
  // The wedge points right, and fades to nothing 20 degrees to each side.
  HostTemplate wedge = FlatTemplate({41, 41}, 0);
  for (int row = 0; row < 41; ++row) {
    for (int column = 0; column < 41; ++column) {
      const double degrees = std::atan2(20 - row, column - 20) * 180 / std::numbers::pi;
      wedge.at(row, column) = static_cast<float>(std::max(0.0, 1 - std::abs(degrees) / 20));
    }
  }
  // Up 12 and left 7 of the centre is 120.3 degrees.
  HostScene scene = FlatScene(wedge.shape, PixelType::kUint8, 0);
  scene.at(20 - 12, 20 - 7) = 1;
  std::vector<double> degrees;
  for (int angle = 0; angle < 360; angle += 5) degrees.push_back(angle);
  for (const Interpolation interpolation : kInterpolations) {
    const Resampling resampling = Prepare(wedge, wedge.shape, interpolation);
    const std::vector<double> signal =
        RunAngles(Upload(scene), resampling, degrees, std::vector<Placement>(degrees.size()));
    EXPECT_EQ(degrees[std::ranges::max_element(signal) - signal.begin()], 120)
        << Describe(resampling);
  }
}

TEST_P(Templates, EnlargingTenTimesKeepsTheCentroid) {
  HostTemplate image = FlatTemplate({9, 12}, 0);
  image.at(3, 8) = 1;
  for (const Interpolation interpolation : kInterpolations) {
    const Resampling resampling = Prepare(image, {90, 120}, interpolation);
    const HostSet set = Render(resampling, 1);
    double down = 0;
    double across = 0;
    for (int row = 0; row < 90; ++row) {
      for (int column = 0; column < 120; ++column) {
        down += (row + 0.5) * set.at(0, row, column);
        across += (column + 0.5) * set.at(0, row, column);
      }
    }
    // The centroid is from the outer edges. The spot is at most 40 pixels wide, each a float32.
    EXPECT_NEAR(down / Total(set.pixels), 35, 40 * 0x1p-24) << Describe(resampling);
    EXPECT_NEAR(across / Total(set.pixels), 85, 40 * 0x1p-24) << Describe(resampling);
  }
}

TEST_P(Templates, OnePixelStripesShrunkEightTimesByAreaTransmitHalf) {
  HostTemplate stripes = FlatTemplate({128, 128}, 0);
  for (size_t i = 0; i < stripes.pixels.size(); i += 2) stripes.pixels[i] = 1;
  EXPECT_THAT(Render(Prepare(stripes, {16, 16}, Interpolation::kArea), 4).pixels, Each(0.5F));
}

TEST_P(Templates, BicubicDoesNotRingPastTheTemplatesRange) {
  HostTemplate step = FlatTemplate({8, 8}, 0.25F);
  std::fill_n(step.pixels.begin(), 32, 0.75F);
  const HostSet set = Render(Prepare(step, {40, 40}, Interpolation::kBicubic), 1);
  EXPECT_EQ(std::ranges::min(set.pixels), 0.25F);
  EXPECT_EQ(std::ranges::max(set.pixels), 0.75F);
}

}  // namespace
}  // namespace reticle::test
