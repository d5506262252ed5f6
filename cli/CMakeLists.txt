reticle_library(cli
  SOURCES info.cc mask_file.cc progress.cc rotations.cc run.cc scene_files.cc schedule.cc service.cc
          load/command.cc load/measurement.cc load/report.cc load/simulation.cc load/statistics.cc
          load/trial.cc load/verifier.cc
  PUBLIC reticle::embedded
  PRIVATE reticle::cpu reticle::formats nlohmann_json::nlohmann_json)

reticle_program(reticle SOURCES load_flags.cc main.cc LINK reticle::cli CLI11::CLI11)
