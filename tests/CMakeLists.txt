find_package(GTest CONFIG REQUIRED)
add_compile_definitions(RETICLE_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")
# The tests' own code is a quarter of the build, and little of the time that they run.
if(RETICLE_SANITIZERS)
  add_compile_options(-fno-sanitize=undefined)
else()
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Og>)
endif()

reticle_library(test_support
  SOURCES support/every_backend.cc support/reference.cc
  PUBLIC reticle::core GTest::gmock GTest::gtest_main
  PRIVATE reticle::cpu reticle::gpu hwy::hwy)

function(reticle_test name)
  reticle_program(${name} ${ARGN} LINK reticle::test_support)
  # One process runs all of a program's tests, since starting one under a sanitizer is slow.
  add_test(NAME ${name} COMMAND ${name})
endfunction()

reticle_test(contract_test
  SOURCES contract/adjoint_test.cc
          contract/allocation_test.cc contract/angles_test.cc contract/batches_test.cc
          contract/columns_test.cc contract/contract.cc contract/geometry_test.cc
          contract/integers_test.cc contract/layers_test.cc contract/missing_test.cc
          contract/neighbours_test.cc contract/numbers_test.cc contract/opaque_test.cc
          contract/resampling_reference.cc contract/resampling_test.cc contract/shortcuts_test.cc
          contract/sparse_test.cc contract/stacks_test.cc contract/templates.cc
          contract/types_test.cc contract/views_test.cc)
if(RETICLE_CONTRACT_ONLY)
  return()
endif()
target_sources(contract_test PRIVATE contract/real_mask_test.cc)
target_link_libraries(contract_test PRIVATE reticle::formats)
add_subdirectory(formats)

reticle_test(engine_test
  SOURCES engine/harness.cc engine/direct/direct_test.cc engine/jobs/history_test.cc
          engine/jobs/layers_test.cc engine/jobs/shortcuts_test.cc
          engine/serving/adjoint_test.cc engine/serving/frames_test.cc
          engine/serving/lifetime_test.cc engine/serving/load_test.cc
          engine/serving/memory_test.cc
          engine/serving/overload_test.cc engine/sets/sets_test.cc util/thread_pool_test.cc
  LINK reticle::engine reticle::cpu reticle::gpu)

reticle_test(gpu_test SOURCES gpu/scan_plan_test.cc gpu/streaming_copy_test.cc LINK reticle::gpu)
if(RETICLE_HAVE_CUDA)
  target_sources(gpu_test PRIVATE gpu/callers_memory_test.cc gpu/host_state_test.cc)
  target_link_libraries(gpu_test PRIVATE reticle::embedded CUDA::cudart_static)
endif()

reticle_library(fuzz_targets SOURCES wire/fuzz_replies.cc wire/fuzz_targets.cc
                PUBLIC reticle::client reticle::rpc PRIVATE reticle::cpu OpenSSL::Crypto)
reticle_test(wire_test
  SOURCES wire/framing_test.cc wire/process_test.cc wire/replies_test.cc wire/settings_test.cc
  LINK reticle::fuzz_targets reticle::server OpenSSL::SSL)

# The scenarios are compiled in, so that the test runs from the bundle too.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scenarios/failover.json)
file(READ scenarios/failover.json scenarios)
file(CONFIGURE OUTPUT generated/tests/client/failover_scenarios.h @ONLY
     CONTENT "inline constexpr char kFailoverScenarios[] = R\"(@scenarios@)\";\n")

reticle_test(client_test
  SOURCES client/remote/deal_test.cc client/remote/failover_test.cc
          client/remote/random_faults_test.cc client/remote/router_test.cc
          client/remote/scenario_player.cc client/remote/scripted_network.cc
          client/remote/sync_test.cc
          client/session/adjoint_test.cc
          client/session/exceptions_test.cc client/session/gpu_images_test.cc
          client/session/layers_test.cc client/session/offsets_test.cc
          client/session/session_test.cc client/session/set_check_test.cc
          client/session/sparse_test.cc client/session/stack_test.cc client/session/types_test.cc
  LINK reticle::embedded nlohmann_json::nlohmann_json)
target_include_directories(client_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
# ThreadSanitizer cannot see into a packaged gRPC, and takes its hand-offs for races.
if(NOT RETICLE_SANITIZERS MATCHES thread)
  target_sources(client_test PRIVATE client/remote/over_grpc_test.cc)
  target_link_libraries(client_test PRIVATE reticle::backends reticle::server)
endif()

reticle_test(load_test SOURCES cli/load_test.cc LINK reticle::cli)

reticle_program(languages_reference SOURCES languages/reference.cc LINK reticle::embedded)

if(RETICLE_SANITIZERS MATCHES fuzzer)
  foreach(target FuzzFraming FuzzReplies FuzzSession)
    reticle_program(${target} SOURCES wire/fuzzer.cc LINK reticle::fuzz_targets)
    target_compile_definitions(${target} PRIVATE RETICLE_FUZZ_TARGET=${target})
  endforeach()
  reticle_program(FuzzFormats SOURCES formats/formats_fuzzer.cc LINK reticle::formats)
  set_property(TARGET FuzzFraming FuzzReplies FuzzSession FuzzFormats
               APPEND PROPERTY LINK_OPTIONS -fsanitize=fuzzer)
endif()
