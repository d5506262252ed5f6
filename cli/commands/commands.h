// Declares the commands of `reticle` and their options. `reticle load` is in cli/load/command.h.
#ifndef RETICLE_CLI_COMMANDS_COMMANDS_H_
#define RETICLE_CLI_COMMANDS_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands/scenes.h"
#include "cli/service.h"
#include "formats/plot/plot_plan.h"

namespace reticle::cli {

struct RunOptions {
  SceneOptions scenes;
  std::vector<std::string> reticles;  // Either `reticles` or `template_file` is given.
  std::string template_file;
  Recipe recipe;
  std::string samples;
  std::string frame_offsets;
  std::optional<int32_t> per_frame;  // If unset, each frame uses the whole set.
  Edge edge = Edge::kError;
  std::string label = "reticle run";
  std::string output;
  std::string plot;
  std::optional<formats::PlotRange> plot_range;
  std::optional<formats::PlotScale> plot_scale;
  ServiceOptions service;
};

absl::Status Run(const RunOptions& options);

struct ComposeOptions {
  SceneOptions scenes;
  std::string label = "reticle compose";
  std::string output;
  ServiceOptions service;
};

// Writes the scenes with their layers drawn.
absl::Status Compose(const ComposeOptions& options);

absl::Status DescribeFile(const std::string& name);
absl::Status DescribeService(const ServiceOptions& options);

// Writes the reticles that `recipe` makes of a template.
absl::Status WriteRotations(const std::string& template_file, Recipe recipe,
                            const std::string& output);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_COMMANDS_H_
