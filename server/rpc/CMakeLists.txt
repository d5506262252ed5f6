set(service ${CMAKE_CURRENT_BINARY_DIR}/reticle/v1/reticle.grpc.pb)
add_custom_command(
  OUTPUT ${service}.cc ${service}.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> reticle/v1/reticle.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/reticle/v1/reticle.proto)

reticle_library(rpc
  SOURCES ${service}.cc authenticator.cc certificates.cc deliver.cc flow_control.cc framing.cc
          revoker.cc service.cc tls.cc
  PUBLIC reticle::engine reticle::proto absl::time gRPC::grpc++
  PRIVATE OpenSSL::SSL)
target_include_directories(reticle_rpc SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
