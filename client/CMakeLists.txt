reticle_library(client
  SOURCES byte_set.cc client.cc reticle_set.cc sample_list.cc session_state.cc set_check.cc
          stack_blocks.cc stack_run.cc transport.cc
          grpc/blame.cc grpc/edits.cc grpc/failover.cc grpc/failures.cc grpc/fallbacks.cc
          grpc/grpc_network.cc grpc/journal.cc grpc/link.cc grpc/remote_pool.cc grpc/router.cc
          grpc/scene_copy.cc grpc/stack_parts.cc grpc/stream.cc
  PUBLIC reticle::core
  PRIVATE reticle::proto)
