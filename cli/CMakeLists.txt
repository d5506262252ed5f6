reticle_library(cli
  SOURCES attach.cc compose.cc describe_file.cc describe_service.cc layer_file.cc layer_images.cc
          mask_file.cc nan_warning.cc progress.cc rotations.cc run.cc run_outputs.cc scenes.cc
          schedule.cc service.cc stack_of_scenes.cc standard_output.cc
          load/command.cc load/measurement.cc load/report.cc load/simulation.cc load/statistics.cc
          load/trial.cc load/verifier.cc
  PUBLIC reticle::embedded
  PRIVATE reticle::cpu reticle::formats nlohmann_json::nlohmann_json)

reticle_program(reticle SOURCES exhaustion.cc load_flags.cc main.cc
  LINK reticle::cli CLI11::CLI11 OpenSSL::Crypto)
