// Turns a real instrument's mask. It is the one test here that reads a file.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>

#include "formats/images/image_stack.h"
#include "tests/contract/templates.h"

namespace reticle::test {
namespace {

TEST_P(Templates, APaddedBowTieKeepsItsTotalAtEveryAngle) {
  const char* chosen = std::getenv("RETICLE_SHARED_DIR");
  const auto path = std::filesystem::path(chosen != nullptr ? chosen : RETICLE_SHARED_DIR) /
                    "data" / "bowtie_mask_f64.fits";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is absent";
  const auto stack = Must(formats::OpenImageStack(path));
  HostTemplate mask = FlatTemplate(stack->info().shape, 0);
  Must(stack->ReadMask(0, mask.pixels));
  ASSERT_EQ(mask.shape, (Shape{361, 361}));

  // The padding leaves room for the diagonal, and for the taps beyond it.
  constexpr int kPadding = 77;
  HostTemplate padded = FlatTemplate({361 + 2 * kPadding, 361 + 2 * kPadding}, 0);
  for (int row = 0; row < 361; ++row) {
    std::copy_n(&mask.at(row, 0), 361, &padded.at(row + kPadding, kPadding));
  }
  const DeviceScene light = Upload(FlatScene(padded.shape, PixelType::kUint8, 1));
  // Every degree of a turn would take the slower instruction sets too long. These fall in every
  // octant, and on the diagonal, where sampling is least even.
  const bool cuda = backend_->info().name == "cuda";
  std::vector<double> degrees = {45};
  for (int angle = 1; angle <= 360; angle += cuda ? 1 : 47) degrees.push_back(angle);
  const double total = std::accumulate(mask.pixels.begin(), mask.pixels.end(), 0.0);
  for (const Interpolation interpolation : kInterpolations) {
    const Resampling resampling = Prepare(padded, padded.shape, interpolation);
    EXPECT_THAT(RunAngles(light, resampling, degrees, std::vector<Placement>(degrees.size())),
                testing::Each(testing::DoubleNear(total, total * 0.001)))
        << Describe(resampling);
  }
}

}  // namespace
}  // namespace reticle::test
