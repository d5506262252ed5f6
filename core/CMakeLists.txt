# util/ has no library of its own, so that a simulation links the same three archives as ever.
reticle_library(core
  SOURCES drawing_slicer.cc encoding.cc features.cc geometry.cc layer_placement.cc limit_checks.cc
          missing.cc offsets.cc placement.cc products.cc set_hasher.cc
          stale_cells.cc thread_pool.cc ../util/host.cc ../util/text.cc ../util/transpose.cc
  PUBLIC absl::status absl::statusor absl::strings absl::str_format Threads::Threads
  PRIVATE OpenSSL::Crypto)
target_compile_definitions(reticle_core PUBLIC $<BUILD_INTERFACE:RETICLE_VERSION="${PROJECT_VERSION}">)
