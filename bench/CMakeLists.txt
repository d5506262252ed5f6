set(CMAKE_UNITY_BUILD OFF)  # Each program has one source, in each language.

find_package(benchmark CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

reticle_library(workload SOURCES kernels/workload.cc PUBLIC reticle::core benchmark::benchmark)

reticle_program(cpu_bench SOURCES kernels/cpu_bench.cc
                LINK reticle::workload reticle::cpu PkgConfig::openblas)

reticle_program(wire_bench SOURCES wire_bench.cc LINK reticle::cli reticle::rpc OpenSSL::Crypto)

reticle_program(lookup_error SOURCES kernels/lookup_error.cc
                LINK reticle::workload reticle::cpu)

# It has both libraries, and Protocol Buffers lets only one of them use each copy of itself.
get_target_property(has_private_libraries reticle_c RETICLE_PRIVATE)
if(has_private_libraries)
  reticle_program(c_bench SOURCES c_bench.cc LINK reticle::c reticle::embedded)
endif()

if(RETICLE_HAVE_CUDA)
  reticle_program(gpu_bench SOURCES kernels/gpu_bench.cc kernels/order_sweep.cu
                  LINK reticle::workload reticle::gpu CUDA::cudart_static CUDA::cublas)
endif()
