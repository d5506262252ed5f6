#include "engine/jobs/workspace.h"

#include <algorithm>

#include "util/status_macros.h"

namespace reticle::engine {

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Create(Resources& resources,
                                                             const std::string& tenant,
                                                             const OpenRequest& request,
                                                             bool copies_scene,
                                                             std::function<void()> wake) {
  absl::StatusOr<Allocation> scene = Allocation();
  if (copies_scene) {
    const int64_t bytes = request.scene.pixels() * PixelBytes(HeldType(request.type));
    scene = resources.store().Allocate(tenant, bytes, "the scene");
    RETICLE_RETURN_IF_ERROR(resources.FailDeviceIfBroken(
        scene.ok() ? resources.backend().Zero(scene->memory().get(), bytes) : scene.status()));
  }
  return std::unique_ptr<Workspace>(
      new Workspace(resources, tenant, request, *std::move(scene), std::move(wake)));
}

Workspace::Workspace(Resources& resources, const std::string& tenant, const OpenRequest& request,
                     Allocation scene, std::function<void()> wake)
    : resources_(resources),
      tenant_(tenant),
      opened_{.scene = request.scene,
              .type = request.type,
              .edge = request.edge,
              .label = request.label,
              .missing = request.missing},
      scene_(request, std::move(scene), resources),
      sets_(resources, tenant, std::move(wake)),
      kept_sums_(resources, tenant) {}

void Workspace::Describe(SessionInfo& info) const {
  info.label = opened_.label;
  info.scene = opened_.scene;
  info.type = opened_.type;
  info.sets = sets_.count();
}

int64_t Workspace::host_bytes() const {
  // A recipe has two records in the store, for its template and its reticles.
  return 2 * ReticleStore::kRecordBytes * sets_.count() + (canvas_ ? canvas_->host_bytes() : 0);
}

absl::StatusOr<Outcome> Workspace::Attach(const AttachRequest& request) {
  return sets_.Attach(request, scene_.footprint() + (canvas_ ? canvas_->footprint() : 0));
}

void Workspace::Release(uint32_t set_id) {
  if (canvas_) canvas_->ForgetImages();
  sets_.Release(set_id);
  kept_sums_.Forget(set_id);
}

absl::Status Workspace::ProvideCanvas() {
  constexpr char kPurpose[] = "the composed scene";
  const int64_t bytes = Canvas::BytesFor(opened_.scene, opened_.type);
  no_canvas_ =
      resources_.CheckRoomBeside(scene_.footprint() + sets_.DeviceBytes(), bytes, kPurpose);
  if (!no_canvas_.ok()) return no_canvas_;
  absl::StatusOr<Allocation> memory = resources_.store().Allocate(tenant_, bytes, kPurpose);
  no_canvas_ = resources_.FailDeviceIfBroken(memory.status());
  if (memory.ok()) canvas_.emplace(*std::move(memory), opened_.scene, opened_.type, resources_);
  return no_canvas_;
}

int64_t Workspace::EstimateJobBytes(const Frame& frame) const {
  // A layer is placed, copied into a slice of the drawing, and named in several lists.
  constexpr int64_t kLayerBytes = 4 * sizeof(PlacedLayer);
  constexpr int64_t kSumBytes = sizeof(double);
  // A frame that is past a limit will be refused, and take nothing.
  const Limits& limits = resources_.options().limits;
  const int64_t most_numbers =
      std::max<int64_t>(limits.samples_per_frame, limits.message_bytes / kSumBytes);
  const int64_t answer_bytes =
      std::clamp<int64_t>(frame.AnswerSize(opened_.scene), 0, most_numbers) * kSumBytes;
  int64_t bytes =
      answer_bytes + std::min<int64_t>(frame.layers.count(), limits.layers_per_frame) * kLayerBytes;
  const SampleList* samples = frame.samples();
  if (samples == nullptr) return bytes;

  const int64_t count = std::clamp<int64_t>(samples->count(), 0, limits.samples_per_frame);
  int64_t sums = count;
  int64_t views = 1;
  const bool is_adjoint = frame.adjoint() != nullptr;
  if (const SampledStack* stack = frame.stack(); stack && !stack->scenes.offsets.empty()) {
    views = kMostViews;
    bytes += count * int64_t{sizeof(SubpixelOffset)} +
             std::ssize(stack->scenes.offsets) * int64_t{sizeof(FrameViews)};
  } else if (!samples->dx.empty() || !samples->dy.empty()) {  // They may lie between pixels.
    sums *= kMostNeighbours;
    bytes += count * int64_t{sizeof(Blend)} + (is_adjoint ? 0 : answer_bytes * kMostNeighbours);
  }
  if (is_adjoint) bytes += sums * int64_t{sizeof(Term)} + count * int64_t{sizeof(double)};
  const AttachedSet* recipe = samples->degrees().empty() ? nullptr : sets_.Find(samples->set_id);
  if (recipe != nullptr) {
    bytes +=
        sums * int64_t{sizeof(double)} + views * SampleParts::MostBytes(recipe->set.shape.reticle);
  }
  return bytes + sums * int64_t{sizeof(Placement)};
}

Job Workspace::Prepare(Frame frame, SliceSizes sizes, Destination result) {
  absl::StatusOr<FramePlan> planned = FramePlan::Of(frame, opened_, sets_, resources_, sizes);
  Answer answer{.id = frame.id,
                .status = planned.status(),
                .in_rows = !frame.has_scene() || frame.composed_rows() != nullptr};
  if (frame.needs_canvas()) answer.status.Update(no_canvas_);
  const bool ok = answer.status.ok();
  FramePlan plan = ok ? *std::move(planned) : FramePlan{};

  SceneUpdate scene = scene_.Update(std::move(frame.scene), plan);
  if (canvas_) canvas_->NoteChanges(scene.changed);
  CanvasUpdate canvas = PlanDrawing(plan, scene.scene, sizes.frame_work);
  return Job(std::move(answer), std::move(plan), std::move(scene), std::move(canvas), kept_sums_,
             ok ? frame.layers.count() : 0, result);
}

CanvasUpdate Workspace::PlanDrawing(FramePlan& plan, DeviceScene scene, int64_t work) {
  if (!canvas_ || !plan.reads_scene()) return {};
  // Without layers the samples read the scene itself, but the kept sums must still learn where the
  // last frame's layers were.
  const bool reads_canvas = !plan.layers.empty() || plan.composes();
  CanvasUpdate update{canvas_->SetLayers(std::move(plan.layers))};
  if (!reads_canvas) return update;
  if (scene_.is_dark()) scene.pixels = nullptr;  // The drawing then need not read it.
  update.pixels = canvas_->pixels();
  update.drawing = canvas_->Draw(scene, plan.Windows(opened_.scene), work);
  return update;
}

void Workspace::Recycle(Job& job) {
  std::unique_ptr<DrawingSlicer> drawing = job.TakeDrawing();
  if (canvas_ && drawing != nullptr) canvas_->Recycle(std::move(drawing));
}

void Workspace::Invalidate() {
  scene_.Invalidate();
  if (canvas_) canvas_->NoteChanges(std::nullopt);
  kept_sums_.NoteChanges(std::nullopt, {});
}

}  // namespace reticle::engine
