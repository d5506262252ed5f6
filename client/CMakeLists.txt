reticle_library(client
  SOURCES client.cc reticle_set.cc sample_list.cc session_state.cc set_check.cc set_source.cc
          stack_blocks.cc stack_run.cc
          grpc/blame.cc grpc/credentials.cc grpc/edits.cc grpc/failover.cc grpc/failures.cc
          grpc/grpc_network.cc grpc/http2_call.cc grpc/journal.cc grpc/keeper.cc grpc/link.cc
          grpc/outbox.cc grpc/probes.cc grpc/remote_pool.cc grpc/reply_reader.cc grpc/router.cc
          grpc/scene_copy.cc grpc/socket.cc grpc/spinner.cc grpc/stack_parts.cc grpc/stream.cc
          grpc/tls.cc
  PUBLIC reticle::core
  PRIVATE reticle::proto nghttp2::nghttp2 OpenSSL::SSL)
