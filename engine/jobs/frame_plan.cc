#include "engine/jobs/frame_plan.h"

#include <algorithm>
#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "core/planning/layer_placement.h"
#include "core/planning/partial_frames.h"
#include "core/planning/products.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

// A smaller stack is on a GPU sooner than the parts that it reads could be found.
constexpr int64_t kLeastPartialStackBytes = 4 << 20;

// Has the samples take the sparse kernel, if they must or if that is quicker. A lone frame of a
// dense set never does, since it may have kept sums.
void ChooseKernel(Sampling& sampling, const StoredSet& stored, bool keeps_no_sums,
                  const BackendInfo& backend) {
  SparseView& sparse = sampling.set.sparse;
  if (!sparse || sampling.sums() == 0) return;
  // An entry and a tile take about as long as so many multiplications of a scan. So does each pixel
  // of a tile's box, unless another sample at that offset reads it too.
  constexpr int64_t kEntryWork = 4;
  constexpr int64_t kTileWork = 32;
  const Shape reticle = sampling.set.shape.reticle;
  int64_t tiles = 0;
  int64_t work = 0;
  int64_t read = 0;
  int64_t most_work = 0;
  for (std::span<const Placement> rest = sampling.placed.placements; !rest.empty();) {
    const size_t count = CountAtFirstOffset(rest);
    int64_t boxes = 0;
    for (const Placement& at : rest.first(count)) {
      const SparseReticle& open = sparse.index->reticles[at.reticle];
      const int64_t own = open.entries * kEntryWork + (open.tiles + 1) * kTileWork;
      tiles += open.tiles;
      work += own;
      boxes += open.tile_pixels;
      most_work = std::max(most_work, own + open.tile_pixels * kEntryWork);
    }
    read += std::min(boxes, reticle.pixels());
    rest = rest.subspan(count);
  }
  const int64_t all_tiles = TileCount(reticle) * sampling.sums();
  if (sampling.set.encoding != Encoding::kSparse) {
    const int64_t dense_tiles = sampling.zero_share > 0 ? tiles : all_tiles;
    // A product gains only as far as its reticles share the frames' tiles.
    const int64_t speedup =
        std::clamp<int64_t>(dense_tiles / TileCount(reticle), 1, backend.stack_speedup);
    if (!keeps_no_sums || work >= dense_tiles * kTilePixels / speedup ||
        stored.sparse_spare->Hold() == nullptr) {
      sparse = {};
      return;
    }
    sampling.sparse_spare = stored.sparse_spare.get();
  }
  // Slices have equal numbers of samples, so one of the largest reticles must not be far too long.
  sampling.sparse_work = std::max((work + read * kEntryWork) / sampling.sums(), most_work / 16);
  sampling.zero_share = 1 - static_cast<double>(tiles) / static_cast<double>(all_tiles);
}

absl::StatusOr<Sampling> PlanSamples(const Frame& frame, const OpenRequest& session,
                                     const SessionSets& sets, const Resources& resources) {
  const SampleList& samples = *frame.samples();
  const SampledStack* stack = frame.stack();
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
  const SetOutline set = attached->set.outline();
  const Limits& limits = resources.options().limits;
  if (stack != nullptr && !stack->scenes.offsets.empty()) {
    RETICLE_ASSIGN_OR_RETURN(const FrameOffsets offsets,
                             FrameOffsets::For(samples, set, session.scene, session.edge, limits));
    RETICLE_RETURN_IF_ERROR(offsets.Check(stack->scenes.offsets, 0));
    sampling.placed = offsets.placed();
    sampling.views = offsets.ViewsOf(stack->scenes.offsets);
    for (const FrameViews& frame : sampling.views) {
      sampling.most_views =
          std::max(sampling.most_views, static_cast<int32_t>(frame.shifts.pixels()));
    }
    if (sampling.most_views > 1) sampling.sample_offsets = offsets.SampleOffsets();
  } else {
    RETICLE_ASSIGN_OR_RETURN(sampling.placed,
                             PlaceSamples(samples, set, session.scene, session.edge, limits));
  }
  const BackendInfo& backend = resources.backend().info();
  if (stack != nullptr && !backend.shares_host_memory) {
    const StackPixels& scenes = stack->scenes;
    if (scenes.runs.empty() && scenes.order == PixelOrder::kRowMajor &&
        scenes.pixels.pieces().size() == 1 && scenes.pixels.size() >= kLeastPartialStackBytes) {
      sampling.runs_read =
          RunsWorthSending(StackWindows(sampling.placed.placements, set, sampling.views),
                           {session.scene, scenes.type.value_or(session.type)});
    }
  }
  if (at_angles) return sampling;
  if (stack != nullptr) GroupByOffset(sampling.placed);
  if (sampling.set.zero_tiles != nullptr &&
      (frame.has_scene() || (stack != nullptr && backend.stacks_skip_zero_tiles))) {
    sampling.zero_share = attached->uploaded->zero_share;
  }
  ChooseKernel(sampling, *attached->uploaded, !frame.has_scene(), backend);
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
  if (frame.samples() != nullptr) {
    const SampledStack* stack = frame.stack();
    const BackendInfo& backend = resources.backend().info();
    RETICLE_ASSIGN_OR_RETURN(Sampling sampling, PlanSamples(frame, session, sets, resources));
    if (stack != nullptr) {
      const SceneLayout layout{session.scene, frame.PixelTypeIn(session.type)};
      plan.operation.emplace<StackSlicer>(std::move(sampling), stack->scenes, layout, sizes,
                                          backend);
    } else if (const AdjointPart* adjoint = frame.adjoint()) {
      plan.operation.emplace<AdjointSlicer>(std::move(sampling), *adjoint, sizes, backend);
    } else {
      plan.operation.emplace<FrameSlicer>(std::move(sampling), sizes, backend);
    }
  }
  plan.layers = PlaceLayers(frame.layers, find_set, session.scene);
  plan.answer_size = frame.AnswerSize(session.scene);
  plan.scene_count = frame.scene_count();
  return plan;
}

const Sampling* FramePlan::sampling() const {
  if (const auto* frame = std::get_if<FrameSlicer>(&operation)) return &frame->sampling();
  if (const auto* stack = std::get_if<StackSlicer>(&operation)) return &stack->sampling();
  if (const auto* adjoint = std::get_if<AdjointSlicer>(&operation)) return &adjoint->sampling();
  return nullptr;
}

std::vector<Rect> FramePlan::Windows(Shape scene) const {
  if (composes()) return {std::get<ComposedRows>(operation).In(scene)};
  return WindowsOf(sampling()->placed.placements, sampling()->set.outline());
}

}  // namespace reticle::engine
