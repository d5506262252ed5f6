function(reticle_missing name debian conda)
  message(FATAL_ERROR "Reticle needs ${name}, which was not found. Install Debian's package "
                      "${debian}, or conda-forge's ${conda}.")
endfunction()

# reticle_find(NAME DEBIAN_PACKAGE CONDA_PACKAGE ARGUMENT...) is find_package(NAME ARGUMENT...), but
# says what to install if it fails. It is a macro so that the package's variables reach its caller.
macro(reticle_find name debian conda)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    reticle_missing(${name} "${debian}" ${conda})
  endif()
endmacro()

# reticle_find_headers(NAME DEBIAN_PACKAGE CONDA_PACKAGE HEADER) makes NAME::headers, for a library
# whose package file is missing from one of the toolchains.
function(reticle_find_headers name debian conda header)
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_INCLUDE_DIR)
    reticle_missing(${name} ${debian} ${conda})
  endif()
  add_library(${name}::headers INTERFACE IMPORTED)
  target_include_directories(${name}::headers INTERFACE ${${name}_INCLUDE_DIR})
endfunction()

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
find_package(Threads REQUIRED)
reticle_find(OpenSSL libssl-dev openssl)
reticle_find(absl libabsl-dev libabseil CONFIG)
if(NOT RETICLE_CLIENT_ONLY)
  reticle_find(hwy libhwy-dev libhwy CONFIG)
endif()
if(RETICLE_CONTRACT_ONLY)
  return()
endif()

reticle_find(nghttp2 libnghttp2-dev libnghttp2 MODULE)
# Debian's Protocol Buffers has no package file, and CMake's own module does not know that newer
# releases link Abseil.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  reticle_find(Protobuf "libprotobuf-dev and protobuf-compiler" libprotobuf MODULE)
endif()
if(NOT TARGET protobuf::protoc)
  message(FATAL_ERROR "Reticle needs protoc. Install Debian's package protobuf-compiler.")
endif()

if(NOT RETICLE_CLIENT_ONLY AND NOT RETICLE_PYTHON_ENGINE)
  reticle_find(gRPC "libgrpc++-dev and protobuf-compiler-grpc" libgrpc CONFIG)
  reticle_find(jemalloc libjemalloc-dev jemalloc MODULE)
  reticle_find(prometheus-cpp prometheus-cpp-dev prometheus-cpp CONFIG)
  reticle_find(spdlog libspdlog-dev spdlog CONFIG)
  reticle_find(CLI11 libcli11-dev cli11 CONFIG)
  reticle_find(nlohmann_json nlohmann-json3-dev nlohmann_json CONFIG)
  reticle_find_headers(boost libboost-dev libboost-headers boost/math/distributions/students_t.hpp)
  reticle_find_headers(httplib libcpp-httplib-dev cpp-httplib httplib.h)
  # Debian splits cpp-httplib into a header and a library, which must be used with the same macros.
  reticle_find(PkgConfig pkg-config pkg-config)
  pkg_check_modules(httplib_library QUIET IMPORTED_TARGET cpp-httplib)
  target_link_libraries(httplib::headers INTERFACE $<TARGET_NAME_IF_EXISTS:PkgConfig::httplib_library>)
endif()
