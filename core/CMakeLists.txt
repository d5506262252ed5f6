# util/ has no library of its own, so that a simulation links the same three archives as ever.
reticle_library(core
  SOURCES model/features.cc model/geometry.cc model/limit_checks.cc model/set_hasher.cc
          model/sparse_builder.cc model/strides.cc
          numerics/encoding.cc numerics/integers.cc numerics/missing.cc
          planning/bins.cc planning/change_finder.cc planning/drawing_slicer.cc
          planning/frame_offsets.cc
          planning/layer_placement.cc planning/offsets.cc planning/partial_frames.cc
          planning/placement.cc planning/products.cc planning/sparse_plan.cc planning/stale_cells.cc
          planning/terms.cc
          ../util/host.cc ../util/text.cc ../util/thread_pool.cc ../util/transpose.cc
  PUBLIC absl::status absl::statusor absl::strings absl::str_format Threads::Threads
  PRIVATE OpenSSL::Crypto)
target_compile_definitions(reticle_core PUBLIC $<BUILD_INTERFACE:RETICLE_VERSION="${PROJECT_VERSION}">)
