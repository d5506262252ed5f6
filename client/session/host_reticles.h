#ifndef RETICLE_CLIENT_SESSION_HOST_RETICLES_H_
#define RETICLE_CLIENT_SESSION_HOST_RETICLES_H_

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "reticle/interpolation.h"
#include "reticle/reticle_set.h"

namespace reticle::client {

// Makes a recipe's reticles on this thread, with the bits that every back end gives them, and hands
// each to `take`. The recipe must have a shape, and have passed CheckRecipe.
absl::Status MakeReticles(
    const ReticleSet& pattern, const Recipe& recipe,
    absl::FunctionRef<absl::Status(int32_t index, std::span<const float> pixels)> take);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_HOST_RETICLES_H_
