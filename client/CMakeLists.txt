reticle_library(client
  SOURCES remote/credentials.cc remote/edits.cc remote/failover.cc remote/failover_links.cc
          remote/failures.cc remote/frame_packer.cc remote/grpc_link.cc remote/grpc_network.cc
          remote/journal.cc
          remote/local_link.cc remote/lost_nodes.cc remote/open_link.cc remote/pool_transport.cc
          remote/remote_pool.cc remote/scene_copy.cc remote/stack_parts.cc
          remote/dealing/deal.cc remote/dealing/dealer.cc remote/dealing/member.cc
          remote/dealing/recruiter.cc
          remote/http2/http2_call.cc remote/http2/keeper.cc remote/http2/outbox.cc
          remote/http2/progress_markers.cc remote/http2/reply_reader.cc remote/http2/socket.cc
          remote/http2/spinner.cc remote/http2/stream.cc remote/http2/tls.cc
          remote/placement/costs.cc remote/placement/load_survey.cc remote/placement/local_trials.cc
          remote/placement/mover.cc remote/placement/recent_failures.cc remote/placement/router.cc
          session/adjoint_run.cc session/session_adjoint.cc
          session/client.cc session/gpu_input.cc session/gpu_sets.cc session/host_reticles.cc
          session/reticle_set.cc session/sample_list.cc session/session_state.cc
          session/set_check.cc session/set_source.cc session/sparse_sets.cc
          session/stack_blocks.cc session/stack_run.cc
  PUBLIC reticle::core
  PRIVATE reticle::proto nghttp2::nghttp2 OpenSSL::SSL)
