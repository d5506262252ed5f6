// Declares the commands of `reticle` and their options. `reticle load` is in cli/load/command.h.
#ifndef RETICLE_CLI_COMMANDS_COMMANDS_H_
#define RETICLE_CLI_COMMANDS_COMMANDS_H_

#include <optional>
#include <string>

#include "cli/commands/sampler.h"
#include "cli/commands/scenes.h"
#include "cli/service.h"
#include "formats/plot/plot_plan.h"

namespace reticle::cli {

struct RunOptions {
  SceneOptions scenes;
  SampleOptions sampling;
  std::string label = "reticle run";
  std::string output;
  std::string plot;
  std::optional<formats::PlotRange> plot_range;
  std::optional<formats::PlotScale> plot_scale;
  ServiceOptions service;
};

absl::Status Run(const RunOptions& options);

// Which of the axes that a signal's frames lie along varies fastest as they are counted.
enum class FastestAxis { kUnspecified, kFirst, kLast };

struct AdjointOptions {
  std::string signal;
  FastestAxis fastest_axis = FastestAxis::kUnspecified;
  SampleOptions sampling;
  formats::FileOrder order = formats::FileOrder::kUnspecified;
  Shape scene_size;  // If it is not given, the images have the reticles' size.
  std::string label = "reticle adjoint";
  std::string output;
  ServiceOptions service;
};

// Writes an image for each frame of a signal: the transpose of Run.
absl::Status Adjoint(const AdjointOptions& options);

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
