reticle_library(cpu
  SOURCES adjoint_runner.cc adjoint_sums.cc
          byte_lookup.cc column_sums.cc convert_pixels.cc cpu_backend.cc draw_strip.cc
          integer_sums.cc product_runner.cc product_sums.cc resample_rect.cc row_sums.cc
          scan_runner.cc sparse_runner.cc sparse_sums.cc templates.cc tile_sums.cc tile_view.cc
  PUBLIC reticle::core
  PRIVATE hwy::hwy)
# Highway includes each of these again for every instruction set.
set_source_files_properties(adjoint_sums.cc
                            column_sums.cc convert_pixels.cc draw_strip.cc integer_sums.cc
                            product_sums.cc resample_rect.cc row_sums.cc sparse_sums.cc tile_sums.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# These let the compiler vectorise their plain loops, and change no value.
set_source_files_properties(convert_pixels.cc draw_strip.cc integer_sums.cc resample_rect.cc
  PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")

if(RETICLE_SANITIZERS)
  # The presets leave the rest unoptimised, which compiles sooner. The kernels would crawl. A
  # misaligned vector load faults by itself.
  target_compile_options(reticle_cpu PRIVATE -O1 -fno-sanitize=alignment,pointer-overflow)
  # Each instruction set takes minutes to instrument, and all have one source. So only plain C++ is
  # built, and the widest vectors that this machine has, which read furthest.
  file(READ /proc/cpuinfo processors)
  set(unbuilt "HWY_SSE4|HWY_AVX3|HWY_AVX3_DL")
  if(processors MATCHES avx512bw)
    set(unbuilt "HWY_SSE4|HWY_AVX2")
  endif()
  target_compile_definitions(reticle_cpu PUBLIC "RETICLE_UNBUILT_TARGETS=(${unbuilt})")
endif()
