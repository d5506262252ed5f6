#include "engine/jobs/frame_plan.h"

#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "core/planning/layer_placement.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

absl::StatusOr<Sampling> PlanSamples(const SampleList& samples, bool in_stack,
                                     const OpenRequest& session, const SessionSets& sets,
                                     const Resources& resources) {
  const AttachedSet* attached = sets.Find(samples.set_id);
  if (attached == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat("set ", samples.set_id, " is not attached"));
  }
  const bool at_angles = !samples.degrees().empty();
  if (at_angles && !attached->resampling) return AnglesNeedARecipe();
  Sampling sampling{.set_id = samples.set_id,
                    .set = attached->set,
                    .resampling = at_angles ? attached->resampling : std::nullopt,
                    .copy = attached->uploaded->copy.get()};
  RETICLE_ASSIGN_OR_RETURN(sampling.placed, PlaceSamples(samples, sampling.set.shape, session.scene,
                                                         session.edge, resources.options().limits));
  if (at_angles) return sampling;
  if (in_stack) GroupByOffset(sampling.placed);
  if (sampling.set.zero_tiles != nullptr &&
      (!in_stack || resources.backend().info().stacks_skip_zero_tiles)) {
    sampling.zero_share = attached->uploaded->zero_share;
  }
  return sampling;
}

}  // namespace

absl::StatusOr<FramePlan> FramePlan::Of(const Frame& frame, const OpenRequest& session,
                                        const SessionSets& sets, const Resources& resources,
                                        SliceSizes sizes) {
  const auto find_set = [&](uint32_t id) {
    const AttachedSet* attached = sets.Find(id);
    return attached != nullptr ? std::optional(attached->set) : std::nullopt;
  };
  RETICLE_RETURN_IF_ERROR(CheckOperation(frame, session.scene, session.type));
  RETICLE_RETURN_IF_ERROR(CheckLayers(frame.layers, find_set, resources.options().limits));
  FramePlan plan;
  if (const ComposedRows* rows = frame.composed_rows()) plan.operation = *rows;
  if (const SampleList* samples = frame.samples()) {
    const SampledStack* stack = frame.stack();
    const BackendInfo& backend = resources.backend().info();
    RETICLE_ASSIGN_OR_RETURN(Sampling sampling,
                             PlanSamples(*samples, stack != nullptr, session, sets, resources));
    if (stack != nullptr) {
      const SceneLayout layout{session.scene, frame.PixelTypeIn(session.type)};
      plan.operation.emplace<StackSlicer>(std::move(sampling), stack->scenes, layout, sizes,
                                          backend);
    } else {
      plan.operation.emplace<FrameSlicer>(std::move(sampling), sizes, backend);
    }
  }
  plan.layers = PlaceLayers(frame.layers, find_set, session.scene);
  plan.answer_size = frame.AnswerSize(session.scene);
  return plan;
}

const Sampling* FramePlan::sampling() const {
  if (const auto* frame = std::get_if<FrameSlicer>(&operation)) return &frame->sampling();
  if (const auto* stack = std::get_if<StackSlicer>(&operation)) return &stack->sampling();
  return nullptr;
}

std::vector<Rect> FramePlan::Windows(Shape scene) const {
  if (composes()) return {std::get<ComposedRows>(operation).In(scene)};
  return WindowsOf(sampling()->placed.placements, sampling()->set.shape.reticle);
}

}  // namespace reticle::engine
