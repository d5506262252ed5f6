reticle_library(cli
  SOURCES progress.cc service.cc standard_output.cc
          commands/attach.cc commands/compose.cc commands/describe_file.cc
          commands/describe_service.cc commands/layer_file.cc commands/layer_images.cc
          commands/mask_file.cc commands/nan_warning.cc commands/rotations.cc commands/run.cc
          commands/run_outputs.cc commands/scenes.cc commands/schedule.cc
          commands/stack_of_scenes.cc
          load/command.cc load/measurement.cc load/report.cc load/simulation.cc load/statistics.cc
          load/trial.cc load/verifier.cc
  PUBLIC reticle::embedded
  PRIVATE reticle::cpu reticle::formats nlohmann_json::nlohmann_json)

reticle_program(reticle SOURCES exhaustion.cc load/flags.cc main.cc
  LINK reticle::cli CLI11::CLI11 OpenSSL::Crypto)
