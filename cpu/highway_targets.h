// The instruction sets that the kernels are built for. Include it before any of Highway's headers.
//
// Highway's other x86 targets add nothing that the kernels use. Those with vectors of unknown
// length allow no arrays of vectors, which register blocks are.
#ifndef RETICLE_CPU_HIGHWAY_TARGETS_H_
#define RETICLE_CPU_HIGHWAY_TARGETS_H_

#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

#endif  // RETICLE_CPU_HIGHWAY_TARGETS_H_
