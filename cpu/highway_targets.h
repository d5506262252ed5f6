// The instruction sets that the kernels are built for. Include it before any of Highway's headers.
//
// Highway's other x86 targets add nothing that the kernels use. Those with vectors of unknown
// length allow no arrays of vectors, which register blocks are.
#ifndef RETICLE_CPU_HIGHWAY_TARGETS_H_
#define RETICLE_CPU_HIGHWAY_TARGETS_H_

// A sanitizer's build leaves out more: see CMakeLists.txt.
#ifndef RETICLE_UNBUILT_TARGETS
#define RETICLE_UNBUILT_TARGETS 0
#endif

// One kernel also has the target with AVX-512's dot products of bytes, where Highway builds it.
#ifdef RETICLE_WANTS_BYTE_DOT_PRODUCTS
#define RETICLE_BYTE_DOT_TARGETS HWY_AVX3_DL
#else
#define RETICLE_BYTE_DOT_TARGETS 0
#endif

#define HWY_DISABLED_TARGETS                                                             \
  (~(RETICLE_BYTE_DOT_TARGETS | HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | \
     HWY_SCALAR) |                                                                       \
   RETICLE_UNBUILT_TARGETS)

#endif  // RETICLE_CPU_HIGHWAY_TARGETS_H_
