set(generated ${CMAKE_CURRENT_BINARY_DIR}/reticle/v1/reticle)
add_custom_command(
  OUTPUT ${generated}.pb.cc ${generated}.pb.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. reticle/v1/reticle.proto
  DEPENDS reticle/v1/reticle.proto)

# These are compiled as one file, in which the private overloads of convert.cc would hide the public
# ones from any source after it.
reticle_library(proto
  SOURCES ${generated}.pb.cc address.cc reply_codec.cc request_codec.cc convert.cc
  PUBLIC reticle::core protobuf::libprotobuf)
target_include_directories(reticle_proto SYSTEM
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
# The headers of Protocol Buffers, gRPC and Abseil must be read as their packages were built: without
# NDEBUG, they call functions that those lack. It reaches the layers that use them, and not callers.
target_compile_definitions(reticle_proto
                           PUBLIC $<BUILD_INTERFACE:$<$<NOT:$<CONFIG:Release>>:NDEBUG>>)
