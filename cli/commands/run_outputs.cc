#include "cli/commands/run_outputs.h"

#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "cli/commands/messages.h"
#include "core/numerics/resampling.h"
#include "formats/output_file.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// Returns the scenes' leading axes, or none unless the signal covers every scene.
std::vector<int64_t> LeadingAxes(const Scenes& scenes, const Schedule& schedule) {
  const formats::ImageStack* images = scenes.images();
  if (images == nullptr || schedule.steps != images->info().frames ||
      schedule.signal.back().first + schedule.signal.back().frames != schedule.steps) {
    return {};
  }
  return images->info().leading_axes;
}

std::string ReticleLabel(int32_t index, const SampleOptions& options, const MaskFile& masks) {
  const std::string number = absl::StrCat("reticle ", index);
  if (!options.template_file.empty()) {
    return absl::StrCat(number, ": ", AngleOf(index, options.recipe.count), "\u00B0");
  }
  const std::string file = masks.images().FileOfFrame(index);
  return file.empty() ? number : absl::StrCat(number, ": ", file);
}

// Whether a sample of a stack has an id, and the same one in every frame.
bool HasOneId(const Schedule& schedule, int32_t sample) {
  if (!schedule.ids || schedule.ids(0)[sample].empty()) return false;
  const std::string& id = schedule.ids(0)[sample];
  for (int64_t frame = 1; frame < schedule.steps; ++frame) {
    if (schedule.ids(frame)[sample] != id) return false;
  }
  return true;
}

// Returns a label for each sample if several frames share a few samples, and otherwise none.
std::vector<std::string> SampleLabels(const SampleOptions& options, const Sampler& sampler,
                                      const Schedule& schedule) {
  const int64_t count = schedule.signal.front().samples;
  if (schedule.stacks.empty() || schedule.steps < 2 || count > formats::kMostPlotPanels) return {};
  const Samples& samples = schedule.stacks.front().samples;
  std::vector<std::string> labels;
  for (int32_t i = 0; i < count; ++i) {
    if (HasOneId(schedule, i)) {
      labels.push_back(schedule.ids(0)[i]);
      continue;
    }
    const int32_t index =
        samples.indices.empty() ? i % sampler.outline().shape.count : samples.indices[i];
    labels.push_back(schedule.at_angles ? absl::StrCat(samples.degrees[i], "\u00B0")
                                        : ReticleLabel(index, options, sampler.masks()));
    if (samples.subpixel_offsets.empty() || samples.subpixel_offsets[i] == SubpixelOffset{})
      continue;
    absl::StrAppend(&labels.back(), " at ", samples.subpixel_offsets[i].dx, ", ",
                    samples.subpixel_offsets[i].dy);
  }
  return labels;
}

}  // namespace

absl::StatusOr<Writers> OpenWriters(const RunOptions& options, const Scenes& scenes,
                                    const Sampler& sampler, const Schedule& schedule) {
  std::vector<std::string> inputs = sampler.inputs();
  inputs.insert(inputs.end(), scenes.inputs().begin(), scenes.inputs().end());
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(options.output, inputs));
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(options.plot, inputs));
  if (std::error_code ignored; std::filesystem::equivalent(options.output, options.plot, ignored)) {
    return absl::InvalidArgumentError("--output and --plot are the same file");
  }
  const std::vector<int64_t> leading_axes = LeadingAxes(scenes, schedule);
  const bool first_axis_fastest =
      !leading_axes.empty() && scenes.images()->info().first_axis_fastest;
  Writers writers;
  if (!options.output.empty()) {
    RETICLE_ASSIGN_OR_RETURN(
        writers.emplace_back(),
        formats::OpenSignalFile(options.output, leading_axes, first_axis_fastest, schedule.ids));
  }
  if (!options.plot.empty()) {
    const SceneOptions& named = options.scenes;
    const formats::PlotPlan plan = {
        .scenes = named.files.empty() ? named.layers : NameOfAll(named.files),
        .labels = SampleLabels(options.sampling, sampler, schedule),
        .leading_axes = leading_axes,
        .first_axis_fastest = first_axis_fastest,
        .range = options.plot_range,
        .scale = options.plot_scale};
    RETICLE_ASSIGN_OR_RETURN(writers.emplace_back(), formats::OpenSignalPlot(options.plot, plan));
  }
  return writers;
}

}  // namespace reticle::cli
