# Compiler settings for everything below the top folder, and how a library is declared.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Each target's C++ sources are compiled as one file. Most of the time for a lone file goes on the
# same standard, Abseil and gRPC headers, so this builds about three times as fast. It means that
# names in anonymous namespaces must differ across a target's files.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)  # So that checkouts share the compiler cache.

# Without this, GCC inlines no exported function in position-independent code.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)

# GCC spends a fifth of its time on such files collecting garbage, unless it may first use 1 GiB.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1048576>)

# A multiply-add is fused only where the source says so: see docs/numerics.md.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-Wall;-Wextra;-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;-lineinfo>")
add_link_options(LINKER:--as-needed)

if(RETICLE_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()

if(RETICLE_SANITIZERS)
  set(flags -fsanitize=${RETICLE_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # These are slow to compile, and AddressSanitizer reports the same faults.
  list(APPEND flags -fno-sanitize=null,object-size)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
  # Sanitizers make GCC's first warning fire falsely, and the other builds keep it. The second says
  # that ThreadSanitizer ignores fences, which can only make it report more.
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized;-Wno-tsan>")
  add_link_options(-fsanitize=${RETICLE_SANITIZERS})
  # Otherwise a program starts by relocating a million pointers in the sanitizers' tables.
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
endif()

# reticle_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) makes reticle::NAME, which links
# what follows PUBLIC and PRIVATE.
function(reticle_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(reticle_${name} STATIC ${arg_SOURCES})
  add_library(reticle::${name} ALIAS reticle_${name})
  set_target_properties(reticle_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(reticle_${name} PUBLIC cxx_std_20)
  target_include_directories(reticle_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(reticle_${name}
                               PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
  target_link_libraries(reticle_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# reticle_program(NAME SOURCES ... LINK ...) makes bin/NAME.
function(reticle_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
endfunction()
