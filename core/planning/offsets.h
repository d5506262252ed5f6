// Offsets between pixels. A sample at one is a blend of its neighbours, the samples at the whole
// offsets around it, and those are all that a back end sees.
#ifndef RETICLE_CORE_PLANNING_OFFSETS_H_
#define RETICLE_CORE_PLANNING_OFFSETS_H_

#include <cstdint>
#include <span>

#include "core/model/frame.h"
#include "core/numerics/blending.h"

namespace reticle {

inline constexpr int kMostNeighbours = 4;

// Whether every offset is exactly an int32. Such offsets take fewer bytes to send.
bool AreWhole(std::span<const double> offsets);
inline bool HasWholeOffsets(const SampleList& samples) {
  return AreWhole(samples.dx) && AreWhole(samples.dy);
}

// How one sample's radiance comes from those of its neighbours. They are at (X, Y), (X + 1, Y),
// (X, Y + 1) and (X + 1, Y + 1), in that order, less any whose weight is 0.
struct Blend {
  int32_t first = 0;   // Where the first neighbour is among the radiances at whole offsets.
  int32_t stride = 1;  // From one neighbour to the next.
  double s = 0;        // dx - X
  double t = 0;        // dy - Y

  int across() const { return s == 0 ? 1 : 2; }
  int down() const { return t == 0 ? 1 : 2; }
  int neighbours() const { return across() * down(); }
};

// Blends the radiances at `whole` offsets into `radiances`. Each has a row for every frame.
void BlendNeighbours(std::span<const Blend> blends, std::span<const double> whole,
                     std::span<double> radiances);

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_OFFSETS_H_
