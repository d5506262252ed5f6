add_subdirectory(rpc)

reticle_library(server
  SOURCES server.cc unix_socket.cc
  PUBLIC reticle::engine absl::time
  PRIVATE reticle::rpc)

set(health ${CMAKE_CURRENT_BINARY_DIR}/grpc/health/v1/health.pb.cc)
add_custom_command(
  OUTPUT ${health}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}/health --cpp_out=.
          grpc/health/v1/health.proto
  DEPENDS health/grpc/health/v1/health.proto)

reticle_program(reticled
  SOURCES credential_watch.cc flags.cc library_logs.cc log.cc main.cc metrics.cc
          metrics_endpoint.cc telemetry.cc ${health}
  LINK reticle::backends reticle::server reticle::rpc gRPC::grpc++_reflection
       CLI11::CLI11 httplib::headers OpenSSL::Crypto prometheus-cpp::core spdlog::spdlog)
target_include_directories(reticled SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# One thread frees what another allocated for each frame, and glibc's malloc makes them queue for
# its locks. The sanitizers bring a malloc of their own.
if(NOT RETICLE_SANITIZERS)
  target_link_libraries(reticled PRIVATE jemalloc::jemalloc)
endif()
if(TARGET absl::log_sink_registry)  # Debian 12's Abseil has no logging.
  target_compile_definitions(reticled PRIVATE RETICLE_HAVE_ABSL_LOG)
  target_link_libraries(reticled PRIVATE absl::log_globals absl::log_initialize absl::log_sink
                                         absl::log_sink_registry)
endif()
