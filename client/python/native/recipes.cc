// The function of reticle._native that makes a Recipe's reticles on the host.

#include <algorithm>
#include <vector>

#include "client/python/native/bind.h"
#include "client/python/native/native_call.h"
#include "core/model/limit_checks.h"
#include "core/numerics/resampling.h"
#include "reticle/reticle_set.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

// It uses the code of both back ends, and so gives their bits.
void MakeReticle(const Resampling& resampling, double degrees, float* out) {
  constexpr int32_t kRun = 16;
  const StandardFloatEnvironment environment;
  const Resampler resampler(resampling, degrees);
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

Resampling ResamplingOf(std::span<const float> pixels, Shape shape, const Recipe& recipe) {
  const StandardFloatEnvironment environment;  // Denormals must compare as they are.
  const auto [least, greatest] = std::ranges::minmax(pixels);
  return {pixels.data(), shape, least, greatest, recipe.shape, recipe.interpolation};
}

PyObject* MakeReticles(const std::shared_ptr<ReticleSet>& pattern, PyObject* fields,
                       std::span<float> into) {
  Recipe recipe;
  if (!Unpack(fields, recipe.shape, recipe.count, recipe.interpolation)) return nullptr;
  return NoneOrRaise(NativeCall().Run([&] {
    RETICLE_RETURN_IF_ERROR(CheckRecipe({pattern->shape(), 1}, recipe, WidestLimits()));
    std::vector<float> pixels(pattern->shape().pixels());
    RETICLE_RETURN_IF_ERROR(pattern->Load(0, pixels));
    const Resampling resampling = ResamplingOf(pixels, pattern->shape(), recipe);
    for (int32_t index = 0; index < recipe.count; ++index) {
      NativeCall::CheckSignals();
      MakeReticle(resampling, AngleOf(index, recipe.count), &into[index * recipe.shape.pixels()]);
    }
    return absl::OkStatus();
  }));
}

}  // namespace

PyMethodDef recipe_functions[] = {Bind<MakeReticles>("make_reticles"), {}};

}  // namespace reticle::python
