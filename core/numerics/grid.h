// Positions between the pixels of a template or a layer. This is part of numerics version 1.
#ifndef RETICLE_CORE_NUMERICS_GRID_H_
#define RETICLE_CORE_NUMERICS_GRID_H_

#include <bit>
#include <cstdint>

#include "core/numerics/host_device.h"

namespace reticle::grid {

// A position counts pixels from the centre of an image's first row or column, less than 2^19 either
// way, plus kBias. The bias rounds it to a grid of 2^-32, which is much coarser than the rounding
// errors before it, so a point that should lie exactly on an edge, a centre or a tie does. The bias
// also leaves the whole pixels in the double's high word, and the fraction in its low one.
using Position = double;
inline constexpr double kBias = 0x1.8p20;
inline constexpr uint64_t kBiasBits = std::bit_cast<uint64_t>(kBias);

RETICLE_HOST_DEVICE int32_t Floor(Position at) {
  return static_cast<int32_t>(std::bit_cast<uint64_t>(at) >> 32) -
         static_cast<int32_t>(kBiasBits >> 32);
}

RETICLE_HOST_DEVICE double Fraction(Position at) {
  return std::bit_cast<double>(kBiasBits | (std::bit_cast<uint64_t>(at) & 0xFFFFFFFF)) - kBias;
}

template <typename T>
RETICLE_HOST_DEVICE T Clamp(T value, T least, T greatest) {
  const T raised = value < least ? least : value;
  return raised > greatest ? greatest : raised;
}

// A fraction `t` of the way from a to b.
RETICLE_HOST_DEVICE double Linear(double t, double a, double b) { return a + t * (b - a); }

}  // namespace reticle::grid

#endif  // RETICLE_CORE_NUMERICS_GRID_H_
