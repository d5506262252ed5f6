reticle_library(cpu
  SOURCES block_sum.cc cpu_backend.cc resample_rect.cc templates.cc thread_pool.cc
  PUBLIC reticle::core
  PRIVATE hwy::hwy)
# Highway includes each of these again for every instruction set.
set_source_files_properties(block_sum.cc resample_rect.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# These let the compiler vectorise the resampling, and change no value.
set_source_files_properties(resample_rect.cc PROPERTIES
  COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")
