// The function of reticle._native that makes a Recipe's reticles on the host.

#include <algorithm>

#include "client/python/native/bind.h"
#include "client/python/native/native_call.h"
#include "client/session/host_reticles.h"
#include "core/model/limit_checks.h"
#include "reticle/reticle_set.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

PyObject* MakeReticles(const std::shared_ptr<ReticleSet>& pattern, PyObject* fields,
                       std::span<float> into) {
  Recipe recipe;
  if (!Unpack(fields, recipe.shape, recipe.count, recipe.interpolation)) return nullptr;
  return NoneOrRaise(NativeCall().Run([&] {
    RETICLE_RETURN_IF_ERROR(CheckRecipe({pattern->shape(), 1}, recipe, WidestLimits()));
    return client::MakeReticles(*pattern, recipe,
                                [&](int32_t index, std::span<const float> pixels) {
                                  NativeCall::CheckSignals();
                                  std::ranges::copy(pixels, &into[index * pixels.size()]);
                                  return absl::OkStatus();
                                });
  }));
}

}  // namespace

PyMethodDef recipe_functions[] = {Bind<MakeReticles>("make_reticles"), {}};

}  // namespace reticle::python
