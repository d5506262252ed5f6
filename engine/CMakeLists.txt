reticle_library(engine
  SOURCES budget.cc resources.cc
          direct/direct_engine.cc direct/direct_session.cc
          jobs/adjoint_slicer.cc jobs/canvas.cc jobs/frame_plan.cc jobs/job.cc jobs/kept_sums.cc
          jobs/scene_watcher.cc jobs/session_scene.cc jobs/slicers.cc jobs/workspace.cc
          serving/load_meter.cc serving/memory_gate.cc serving/message_limits.cc
          serving/read_ahead.cc serving/scheduler.cc serving/served_session.cc
          serving/serving_engine.cc serving/watchdog.cc serving/worker_pool.cc
          sets/attacher.cc sets/set_copy.cc sets/reticle_store.cc sets/session_sets.cc
          sets/sparse_upload.cc sets/upload.cc sets/value_table.cc sets/zero_tiles.cc
  PUBLIC reticle::core absl::flat_hash_map)
