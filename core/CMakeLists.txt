# util/ has no library of its own, so that a simulation links the same three archives as ever.
reticle_library(core
  SOURCES planning/drawing_slicer.cc numerics/encoding.cc model/features.cc model/geometry.cc planning/layer_placement.cc model/limit_checks.cc
          numerics/missing.cc planning/offsets.cc planning/placement.cc planning/products.cc model/set_hasher.cc
          planning/stale_cells.cc ../util/thread_pool.cc ../util/host.cc ../util/text.cc ../util/transpose.cc
  PUBLIC absl::status absl::statusor absl::strings absl::str_format Threads::Threads
  PRIVATE OpenSSL::Crypto)
target_compile_definitions(reticle_core PUBLIC $<BUILD_INTERFACE:RETICLE_VERSION="${PROJECT_VERSION}">)
