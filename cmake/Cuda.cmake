# Sets RETICLE_HAVE_CUDA, and enables the language if so.

set(RETICLE_HAVE_CUDA OFF)
if(NOT RETICLE_CUDA)
  return()
endif()

find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
  message(NOTICE "Reticle: no nvcc was found, so this build has the CPU back end only.")
  return()
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
if(nvcc_version MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_LESS 12.0)
  message(NOTICE "Reticle: nvcc ${CMAKE_MATCH_1} is older than 12.0, so this build has the CPU back "
                 "end only.")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/CudaHostCompiler.cmake)
reticle_choose_cuda_host_compiler()
set(default_architectures OFF)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # The code for 8.0 runs on 8.6 and 8.9, and the driver compiles the PTX of 9.0 for newer devices.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  set(default_architectures ON)
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
if(default_architectures AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  # Blackwell's code is assembled from the PTX of 9.0. The kernels use nothing newer, and listing
  # these above would compile each source twice more.
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CUDA>:--generate-code=arch=compute_90,code=[sm_100,sm_120]>")
  # Uncompressed, the device code would be 24 MB in each program.
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>")
endif()
# Debian 12 has CMake 3.25.1, which does not know that nvcc takes C++20.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

# CMake would add the host compiler's library folders to every link, ahead of the C++ compiler's.
# An older compiler's C++ library would then be linked, so only the toolkit's folders are kept.
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES ${CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES})

# The runtime must be this nvcc's, and CMake would prefer any that is in the system's folders.
set(toolkit_folders ${CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES})
list(FILTER toolkit_folders EXCLUDE REGEX "/stubs$")
set(own_library_path "${CMAKE_LIBRARY_PATH}")
list(PREPEND CMAKE_LIBRARY_PATH ${toolkit_folders})
find_package(CUDAToolkit 12.0 REQUIRED)
set(CMAKE_LIBRARY_PATH "${own_library_path}")
set(RETICLE_HAVE_CUDA ON)
