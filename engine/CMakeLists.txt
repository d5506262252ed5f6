reticle_library(engine
  SOURCES sets/attacher.cc budget.cc jobs/canvas.cc serving/serving_engine.cc jobs/frame_slicer.cc jobs/job.cc jobs/kept_sums.cc
          direct/direct_engine.cc direct/direct_session.cc
          serving/read_ahead.cc resources.cc sets/reticle_store.cc direct/scene_watcher.cc serving/scheduler.cc serving/served_session.cc
          jobs/stack_slicer.cc sets/upload.cc sets/value_table.cc serving/watchdog.cc sets/widened_set.cc serving/worker_pool.cc
          jobs/workspace.cc sets/zero_tiles.cc
  PUBLIC reticle::core absl::flat_hash_map)
