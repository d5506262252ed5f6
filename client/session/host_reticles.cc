#include "client/session/host_reticles.h"

#include <algorithm>
#include <vector>

#include "core/numerics/resampling.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

Resampling ResamplingOf(std::span<const float> pixels, Shape shape, const Recipe& recipe) {
  const StandardFloatEnvironment environment;  // Denormals must compare as they are.
  const auto [least, greatest] = std::ranges::minmax(pixels);
  return {pixels.data(), shape, least, greatest, recipe.shape, recipe.interpolation};
}

void MakeReticle(const Resampling& resampling, int32_t index, int32_t count, float* out) {
  constexpr int32_t kRun = 16;
  const StandardFloatEnvironment environment;
  const Resampler resampler(resampling, AngleOf(index, count));
  const Shape shape = resampling.reticle;
  WithMethod(MethodOf(resampling), [&](auto method) {
    for (int32_t row = 0; row < shape.height; ++row) {
      for (int32_t column = 0; column < shape.width; column += kRun) {
        float run[kRun];
        resampler.Pixels<decltype(method)::value>(row, column, run);
        out = std::copy_n(run, std::min(kRun, shape.width - column), out);
      }
    }
  });
}

}  // namespace

absl::Status MakeReticles(
    const ReticleSet& pattern, const Recipe& recipe,
    absl::FunctionRef<absl::Status(int32_t index, std::span<const float> pixels)> take) {
  std::vector<float> pixels(pattern.shape().pixels());
  RETICLE_RETURN_IF_ERROR(pattern.Load(0, pixels));
  const Resampling resampling = ResamplingOf(pixels, pattern.shape(), recipe);
  std::vector<float> reticle(recipe.shape.pixels());
  for (int32_t index = 0; index < recipe.count; ++index) {
    MakeReticle(resampling, index, recipe.count, reticle.data());
    RETICLE_RETURN_IF_ERROR(take(index, reticle));
  }
  return absl::OkStatus();
}

}  // namespace reticle::client
