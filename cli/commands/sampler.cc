#include "cli/commands/sampler.h"

#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/commands/messages.h"
#include "core/model/limit_checks.h"
#include "util/status_macros.h"

namespace reticle::cli {

absl::StatusOr<Sampler> Sampler::Open(const SampleOptions& options, formats::FileOrder order,
                                      std::optional<Shape> scene) {
  if (options.template_file.empty()) {
    RETICLE_ASSIGN_OR_RETURN(MaskFile masks, MaskFile::OpenSet(options.reticles, order, scene));
    return Sampler(options, std::move(masks), std::nullopt);
  }
  RETICLE_ASSIGN_OR_RETURN(MaskFile picture, MaskFile::OpenTemplate(options.template_file));
  Recipe recipe = options.recipe;
  if (recipe.shape == Shape{}) recipe.shape = picture.shape().reticle;
  RETICLE_RETURN_IF_ERROR(picture.CheckAsTemplate(recipe, WidestLimits()));
  return Sampler(options, std::move(picture), recipe);
}

SetOutline Sampler::outline() const {
  return recipe_ ? SetOutline(SetShape{recipe_->shape, options_->recipe.count}) : masks_.outline();
}

std::vector<std::string> Sampler::inputs() const {
  std::vector<std::string> files = masks_.images().info().files();
  files.insert(files.end(), {options_->samples, options_->frame_offsets});
  return files;
}

absl::Status Sampler::CheckAxes(const Scenes& scenes,
                                std::span<const std::string> scene_names) const {
  const Shape scene = scenes.shape();
  const Shape reticle = outline().shape.reticle;
  if (scene == reticle) return absl::OkStatus();
  const auto fits = [](Shape inner, Shape outer) {
    return inner.height <= outer.height && inner.width <= outer.width;
  };
  const bool is_refused = options_->edge == Edge::kError && !fits(reticle, scene);
  const formats::ImageStack* images = scenes.images();
  using Axes = std::optional<formats::OtherAxes>;
  const Axes of_scene = images != nullptr ? images->info().other_axes : std::nullopt;
  const Axes of_masks = masks_.images().info().other_axes;
  // Readings that make the shapes equal are tried first, as are those that change only one file.
  for (const bool must_equal : {true, false}) {
    for (const auto& [scenes_as, masks_as] :
         {std::pair(of_scene, Axes()), {Axes(), of_masks}, {of_scene, of_masks}}) {
      const Shape outer = scenes_as ? scenes_as->shape : scene;
      const Shape inner = masks_as ? masks_as->shape : reticle;
      if (must_equal ? inner != outer : !is_refused || !fits(inner, outer)) continue;
      std::vector<std::string> hints;
      if (scenes_as) {
        hints.push_back(absl::StrCat(":axes=", scenes_as->axes, " after ", NameOfAll(scene_names)));
      }
      if (masks_as)
        hints.push_back(absl::StrCat(":axes=", masks_as->axes, " after ", masks_.name()));
      return formats::Invalid("the scenes are read as ", ToString(scene), " and the reticles as ",
                              ToString(reticle), "; with ", absl::StrJoin(hints, " and "),
                              " they would be ", ToString(outer), " and ", ToString(inner),
                              ". If they are read rightly, say so with :axes=",
                              (scenes_as ? scenes_as : masks_as)->axes == "yxf" ? "fyx" : "yxf");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Schedule> Sampler::ScheduleSamples(const Scenes& scenes, Connection& connection) {
  // A frame's offset may bring a sample back inside, so the session is then left to check the edge.
  const Edge edge = options_->frame_offsets.empty() ? options_->edge : Edge::kZero;
  const RunBounds bounds = {scenes, outline(), edge};
  const std::string& table = options_->samples;
  if (table.empty())
    return SpinSchedule(bounds, options_->per_frame.value_or(bounds.set.shape.count));
  // If a frame has more rows than nodes take by default, the actual node's limit is fetched.
  const auto check = [&](int64_t rows) {
    if (rows <= Limits{}.samples_per_frame) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(connection.Open());
    return CheckSampleCount(rows, connection.limits());
  };
  absl::StatusOr<Schedule> schedule = ReadSchedule(bounds, table, check);
  RETICLE_RETURN_IF_ERROR(connection.failure());  // A failure to connect is not the table's fault.
  if (!schedule.ok() || !schedule->at_angles) return schedule;
  if (!recipe_) return formats::Invalid(table, " gives angles, which need --template");
  recipe_->count = 0;  // No rotation is stored.
  return schedule;
}

absl::Status Sampler::Check(const Schedule& schedule, const Limits& limits) const {
  RETICLE_RETURN_IF_ERROR(recipe_ ? masks_.CheckAsTemplate(*recipe_, limits)
                                  : masks_.CheckAsSet(limits));
  for (const formats::FrameRun& frames : schedule.signal) {
    RETICLE_RETURN_IF_ERROR(InFrame(frames.first, CheckSampleCount(frames.samples, limits)));
  }
  return absl::OkStatus();
}

absl::StatusOr<SetId> Sampler::Attach(Connection& connection) const {
  return connection.Attach(std::bind_front(&MaskFile::ToSet, &masks_), masks_.shape().count,
                           "reticles", recipe_);
}

}  // namespace reticle::cli
