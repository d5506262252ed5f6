reticle_library(backends SOURCES choose.cc PUBLIC reticle::core PRIVATE reticle::cpu reticle::gpu)
