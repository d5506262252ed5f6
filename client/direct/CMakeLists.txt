reticle_library(embedded
  SOURCES embedded.cc direct_pool.cc
  PUBLIC reticle::client
  PRIVATE reticle::backends reticle::engine)
