set(generated ${CMAKE_CURRENT_BINARY_DIR}/reticle/v1/reticle)
add_custom_command(
  OUTPUT ${generated}.pb.cc ${generated}.pb.h ${generated}.grpc.pb.cc ${generated}.grpc.pb.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> reticle/v1/reticle.proto
  DEPENDS reticle/v1/reticle.proto)

reticle_library(proto
  SOURCES ${generated}.pb.cc ${generated}.grpc.pb.cc address.cc codec.cc convert.cc
          framing.cc
  PUBLIC reticle::core gRPC::grpc++ protobuf::libprotobuf)
target_include_directories(reticle_proto SYSTEM
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
# The headers of gRPC and Abseil must be read as their packages were built: without NDEBUG, they
# call functions that those lack. It reaches the layers that use gRPC, and not their callers.
target_compile_definitions(reticle_proto
                           PUBLIC $<BUILD_INTERFACE:$<$<NOT:$<CONFIG:Release>>:NDEBUG>>)
