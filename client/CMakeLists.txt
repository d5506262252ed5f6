reticle_library(client
  SOURCES session/client.cc session/reticle_set.cc session/sample_list.cc session/session_state.cc session/set_check.cc session/set_source.cc
          session/stack_blocks.cc session/stack_run.cc
          remote/blame.cc remote/credentials.cc remote/edits.cc remote/failover.cc remote/failures.cc
          remote/grpc_network.cc remote/http2/http2_call.cc remote/journal.cc remote/http2/keeper.cc remote/link.cc
          remote/http2/outbox.cc remote/http2/probes.cc remote/remote_pool.cc remote/http2/reply_reader.cc remote/router.cc
          remote/scene_copy.cc remote/http2/socket.cc remote/http2/spinner.cc remote/stack_parts.cc remote/http2/stream.cc
          remote/http2/tls.cc
  PUBLIC reticle::core
  PRIVATE reticle::proto nghttp2::nghttp2 OpenSSL::SSL)
