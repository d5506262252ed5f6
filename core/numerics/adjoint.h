// The order in which an adjoint is summed: part of numerics version 1, which docs/numerics.md
// defines to the bit.
//
// The terms are cut into chains. At each pixel a chain is FMAs from +0, in order, and the chains'
// sums are added to the image in order. Weights are finite, so a term whose reticle is 0 at a
// pixel, or does not reach it, may be left out there or kept, with the same bits.
#ifndef RETICLE_CORE_NUMERICS_ADJOINT_H_
#define RETICLE_CORE_NUMERICS_ADJOINT_H_

#include "core/numerics/host_device.h"
#include "core/numerics/summation.h"

namespace reticle {

inline constexpr int kChainTerms = 256;

// Two chains that overflow may make a NaN, and processors differ in which.
RETICLE_HOST_DEVICE double AddChain(double pixel, double chain) {
  return WithCanonicalNan(pixel + chain);
}

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_ADJOINT_H_
