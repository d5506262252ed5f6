#include "engine/jobs/session_scene.h"

#include "core/numerics/summation.h"

namespace reticle::engine {

SessionScene::SessionScene(const OpenRequest& session, Allocation memory, Resources& resources)
    : resources_(resources),
      memory_(std::move(memory)),
      sessions_type_(session.type),
      scene_{memory_.memory().get(), session.scene, HeldType(session.type), session.missing} {}

SceneUpdate SessionScene::Update(FrameScene scene, const FramePlan& plan) {
  SceneUpdate update{scene_};
  if (Edits* edits = std::get_if<Edits>(&scene)) {
    update.edits = std::move(*edits);
    // A back end would take them to be of the held type.
    update.edits.type = update.edits.type.value_or(sessions_type_);
    update.changed = update.edits.rects;
  } else {
    update = FromView(std::get<SceneView>(scene), plan);
  }
  edited_ = edited_ || !update.edits.rects.empty();
  return update;
}

void SessionScene::Invalidate() {
  if (watcher_) watcher_->Changes({}, false);
  if (stale_) stale_->Mark(std::nullopt);
}

SceneUpdate SessionScene::FromView(const SceneView& view, const FramePlan& plan) {
  const SceneLayout layout{scene_.shape, view.type.value_or(sessions_type_)};
  if (!watcher_ || watcher_->type() != layout.type) {
    watcher_.emplace(layout, resources_.host_memory());
  }
  // Changes count even if nothing is read, since the next frame's are relative to this scene.
  SceneUpdate update{.scene = scene_,
                     .changed = watcher_->Changes(view, !view.on_gpu && WorthSearching(plan))};
  if (stale_) stale_->Mark(update.changed);
  if (!plan.reads_scene()) return update;
  if (CanBeReadInPlace(view, layout.type, plan)) {
    const std::byte* pixels = view.pixels;
    if (view.on_gpu) FindCorners(view.on_gpu.images->strides, view.on_gpu.first, {&pixels, 1});
    update.scene.pixels = const_cast<std::byte*>(pixels);  // With no edits, it is only read.
    update.scene.type = layout.type;
    edited_ = true;
  } else if (view.on_gpu) {
    update.from_gpu = view.on_gpu;
    edited_ = true;
  } else {
    if (scene_.pixels == nullptr) {
      own_memory_.resize(CeilDiv(SceneLayout{scene_.shape, scene_.type}.bytes(), sizeof(double)));
      update.scene.pixels = scene_.pixels = reinterpret_cast<std::byte*>(own_memory_.data());
    }
    if (!stale_) stale_.emplace(scene_.shape);
    const StaleCells::Taken read = stale_->Take(plan.Windows(scene_.shape));
    update.edits = layout.Borrow(view.pixels, stale_->ToRects(read.runs));
  }
  return update;
}

bool SessionScene::CanBeReadInPlace(const SceneView& view, PixelType type,
                                    const FramePlan& plan) const {
  // A drawing takes the canvas's type from the scene that it is given.
  if ((!plan.layers.empty() || plan.composes()) && CanvasType(type) != CanvasType(scene_.type))
    return false;
  if (view.on_gpu) return CanBeScanned(*view.on_gpu.images, scene_.missing);
  return resources_.backend().info().shares_host_memory && NeedsNoChange(scene_.missing, type) &&
         reinterpret_cast<uintptr_t>(view.pixels) % PixelBytes(type) == 0;
}

bool SessionScene::WorthSearching(const FramePlan& plan) const {
  // A comparison pays if the samples read this many times as much as it does.
  constexpr int64_t kReadsPerComparison = 8;
  if (!resources_.options().shortcuts) return false;
  if (!plan.layers.empty()) return true;  // A search saves drawing them again.
  const Sampling* sampling = plan.sampling();
  if (sampling == nullptr || sampling->set.sparse) return false;
  const Shape reticle = sampling->set.shape.reticle;
  const bool saves_copying = scene_.pixels != nullptr;
  const bool saves_sums =
      !sampling->resampling && TileCount(reticle) >= resources_.backend().info().min_kept_tiles;
  return (saves_copying || saves_sums) &&
         sampling->sums() * reticle.pixels() >= kReadsPerComparison * scene_.shape.pixels();
}

}  // namespace reticle::engine
