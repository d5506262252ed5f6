// The masks and samples of `reticle run` and `reticle adjoint`, from their flags to an attached
// set.
#ifndef RETICLE_CLI_COMMANDS_SAMPLER_H_
#define RETICLE_CLI_COMMANDS_SAMPLER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/commands/connection.h"
#include "cli/commands/mask_file.h"
#include "cli/commands/scenes.h"
#include "cli/commands/schedule.h"

namespace reticle::cli {

struct SampleOptions {
  std::vector<std::string> reticles;  // Either `reticles` or `template_file` is given.
  std::string template_file;
  Recipe recipe;
  std::string samples;
  std::string frame_offsets;
  std::optional<int32_t> per_frame;  // If unset, each frame uses the whole set.
  Edge edge = Edge::kError;
};

class Sampler {
 public:
  // The options must outlive the sampler. `scene` decides how a sparse matrix is read.
  static absl::StatusOr<Sampler> Open(const SampleOptions& options, formats::FileOrder order,
                                      std::optional<Shape> scene);

  const MaskFile& masks() const { return masks_; }
  // The set that the samples choose from, which for a template is its rotations.
  SetOutline outline() const;
  std::vector<std::string> inputs() const;  // Every file that is read.

  // Refuses files whose shapes suggest that their frames are on the last axis. Such a stack reads
  // as frames of another shape, which may even fit. `scene_names` are for the message.
  absl::Status CheckAxes(const Scenes& scenes, std::span<const std::string> scene_names) const;

  // Returns the samples before any frame offsets are added. It may open the connection.
  absl::StatusOr<Schedule> ScheduleSamples(const Scenes& scenes, Connection& connection);

  // Call ScheduleSamples before these two. Check reads no reticle.
  absl::Status Check(const Schedule& schedule, const Limits& limits) const;
  absl::StatusOr<SetId> Attach(Connection& connection) const;

  // Fails if a file of masks has changed. Call it before any output is committed.
  absl::Status CheckUnchanged() const {
    return formats::CheckUnchanged(masks_.images().info().snapshots);
  }

 private:
  Sampler(const SampleOptions& options, MaskFile masks, std::optional<Recipe> recipe)
      : options_(&options), masks_(std::move(masks)), recipe_(recipe) {}

  const SampleOptions* options_;
  MaskFile masks_;
  std::optional<Recipe> recipe_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_SAMPLER_H_
