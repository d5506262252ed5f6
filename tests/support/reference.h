// Slow radiances and adjoints that share no arithmetic, and no constant, with the back ends.
#ifndef RETICLE_TESTS_SUPPORT_REFERENCE_H_
#define RETICLE_TESTS_SUPPORT_REFERENCE_H_

#include <span>
#include <vector>

#include "tests/support/images.h"

namespace reticle::test {

// Follows "The order of summation" in docs/numerics.md word for word.
std::vector<double> DefinedRadiances(const HostScene& scene, const HostSet& set,
                                     std::span<const Placement> placements);

// |radiance - the exact sum| / the sum of |products|. All the values must be finite.
double RelativeError(double radiance, const HostScene& scene, const HostSet& set, Placement at);

// The offset must be a multiple of 2^-32.
struct HostSample {
  int32_t reticle = 0;
  double dx = 0;
  double dy = 0;
};

// Whole, or between pixels; all alike, or each its own; and from inside the scene to outside it.
std::vector<HostSample> RandomHostSamples(Random& random, int count, SetShape set, Shape scene);

// Follows "The adjoint" in docs/numerics.md word for word. There is an image for each row of
// weights.
std::vector<double> DefinedAdjoint(std::span<const double> weights, const HostSet& set,
                                   std::span<const HostSample> samples, Shape scene);

// The greatest |pixel - the exact sum| / the sum of |products| in one image, of samples at whole
// offsets.
double RelativeError(const HostScene& image, std::span<const double> weights, const HostSet& set,
                     std::span<const HostSample> samples);

}  // namespace reticle::test

#endif  // RETICLE_TESTS_SUPPORT_REFERENCE_H_
