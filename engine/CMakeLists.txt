reticle_library(engine
  SOURCES attacher.cc budget.cc engine.cc local_engine.cc local_session.cc resources.cc
          reticle_store.cc scheduler.cc session.cc upload.cc worker_pool.cc workspace.cc
  PUBLIC reticle::core)
