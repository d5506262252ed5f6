// The fixture for what every back end must do with a template. The tests are beside this file.
#ifndef RETICLE_TESTS_CONTRACT_TEMPLATES_H_
#define RETICLE_TESTS_CONTRACT_TEMPLATES_H_

#include <span>
#include <string>
#include <vector>

#include "tests/contract/contract.h"

namespace reticle::test {

struct HostTemplate {
  Shape shape;
  std::vector<float> pixels;

  float& at(int64_t row, int64_t column) { return pixels[row * shape.width + column]; }
  float at(int64_t row, int64_t column) const { return pixels[row * shape.width + column]; }
};

HostTemplate FlatTemplate(Shape shape, float value);
HostTemplate RandomTemplate(Random& random, Shape shape);

// Describes `image` to a back end that reads its pixels at `pixels`.
Resampling ResamplingOf(const HostTemplate& image, const float* pixels, Shape reticle,
                        Interpolation interpolation);

std::string Describe(const Resampling& resampling);

// Bits let NaN equal itself. Both zeros give +0's, since no radiance tells them apart.
std::vector<uint32_t> Bits(const HostSet& set);

class Templates : public Contract {
 protected:
  Resampling Prepare(const HostTemplate& image, Shape reticle, Interpolation interpolation);

  // A set whose pixels are all NaN until they are rendered.
  float* NewSet(SetShape shape);
  HostSet Download(const float* pixels, SetShape shape);

  // Renders a whole set in one call.
  DeviceSet RenderOnDevice(const Resampling& resampling, int32_t count);
  HostSet Render(const Resampling& resampling, int32_t count);

  std::vector<double> RunAngles(DeviceScene scene, const Resampling& resampling,
                                std::span<const double> degrees,
                                std::span<const Placement> placements);
  // The reticle at any angle, read by passing a point of light behind each pixel.
  HostSet Probe(const Resampling& resampling, double degrees);
};

}  // namespace reticle::test

#endif  // RETICLE_TESTS_CONTRACT_TEMPLATES_H_
