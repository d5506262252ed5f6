reticle_library(engine
  SOURCES attacher.cc budget.cc canvas.cc engine.cc frame_slicer.cc job.cc kept_sums.cc
          local_engine.cc local_session.cc
          read_ahead.cc resources.cc reticle_store.cc scene_watcher.cc scheduler.cc session.cc
          stack_slicer.cc upload.cc value_table.cc watchdog.cc widened_set.cc worker_pool.cc
          workspace.cc zero_tiles.cc
  PUBLIC reticle::core absl::flat_hash_map)
