cmake_minimum_required(VERSION 3.22)
project(reticle VERSION 0.1.0 LANGUAGES C CXX)

include(CMakeDependentOption)
option(RETICLE_CLIENT_ONLY "Build the client library and nothing else" OFF)
option(RETICLE_PYTHON_ENGINE "Build Python's extension and nothing else, as pyproject.toml does" OFF)
cmake_dependent_option(RETICLE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL}
                       "NOT RETICLE_CLIENT_ONLY" OFF)
cmake_dependent_option(RETICLE_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL}
                       "NOT RETICLE_CLIENT_ONLY" OFF)
cmake_dependent_option(RETICLE_CUDA "Build the CUDA back end if there is an nvcc" ON
                       "NOT RETICLE_CLIENT_ONLY" OFF)
option(RETICLE_WERROR "Treat warnings as errors" OFF)
set(RETICLE_SANITIZERS "" CACHE STRING "The value for -fsanitize, such as address,undefined")

# Some dependencies set this. Were it left to them, a second configure would change every flag.
set(THREADS_PREFER_PTHREAD_FLAG ON)

include(cmake/Cuda.cmake)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/PrivateLibraries.cmake)

add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(client)
if(NOT RETICLE_CLIENT_ONLY)
  add_subdirectory(cpu)
  add_subdirectory(gpu)
  add_subdirectory(backends)
  add_subdirectory(engine)
  add_subdirectory(client/direct)
endif()
if(RETICLE_PYTHON_ENGINE)
  add_subdirectory(client/python/native)
  return()
endif()

if(NOT RETICLE_CLIENT_ONLY)
  add_subdirectory(server)
  add_subdirectory(client/c)
  add_subdirectory(formats)
  add_subdirectory(cli)
  add_subdirectory(examples)
endif()
include(cmake/Install.cmake)

if(RETICLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RETICLE_BENCHMARKS)
  add_subdirectory(bench)
endif()
