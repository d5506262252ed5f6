reticle_library(cli
  SOURCES progress_bar.cc service.cc standard_output.cc
          commands/adjoint.cc commands/compose.cc commands/connection.cc commands/frame_stacks.cc
          commands/info.cc commands/layer_file.cc commands/layer_images.cc
          commands/mask_file.cc commands/nan_warning.cc
          commands/rotations.cc commands/run.cc commands/run_outputs.cc commands/sampler.cc
          commands/scenes.cc commands/schedule.cc commands/signal_file.cc commands/stack_of_scenes.cc
          load/command.cc load/measurement.cc load/report.cc load/simulation.cc load/statistics.cc
          load/trial.cc load/verifier.cc
  PUBLIC reticle::embedded
  PRIVATE reticle::cpu reticle::formats boost::headers nlohmann_json::nlohmann_json)

reticle_program(reticle SOURCES fatal_errors.cc load/flags.cc main.cc
  LINK reticle::cli CLI11::CLI11 OpenSSL::Crypto)
