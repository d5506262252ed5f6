#include "core/planning/terms.h"

#include "util/float_environment.h"

namespace reticle {

std::vector<Term> TermsOf(const PlacedSamples& placed) {
  std::vector<Term> terms(placed.placements.size());
  if (placed.blends.empty()) {
    for (int32_t i = 0; i < std::ssize(terms); ++i) terms[i] = {placed.placements[i], i};
    return terms;
  }
  const StandardFloatEnvironment environment;
  auto next = terms.begin();
  for (int neighbour = 0; neighbour < kMostNeighbours; ++neighbour) {
    for (int32_t sample = 0; sample < std::ssize(placed.blends); ++sample) {
      const Blend& blend = placed.blends[sample];
      if (neighbour >= blend.neighbours()) continue;
      const double in_x = neighbour % blend.across() == 0 ? 1 - blend.s : blend.s;
      const double in_y = neighbour / blend.across() == 0 ? 1 - blend.t : blend.t;
      *next++ = {placed.placements[blend.first + neighbour * blend.stride], sample, in_x * in_y};
    }
  }
  return terms;
}

}  // namespace reticle
