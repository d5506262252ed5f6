reticle_library(rpc
  SOURCES authenticator.cc deliver.cc service.cc tls.cc
  PUBLIC reticle::engine reticle::proto
  PRIVATE OpenSSL::SSL)
