#include "engine/jobs/session_scene.h"

#include <cstring>

#include "core/numerics/summation.h"

namespace reticle::engine {

SessionScene::SessionScene(const OpenRequest& session, Allocation memory, Resources& resources)
    : resources_(resources),
      memory_(std::move(memory)),
      scene_{memory_.memory().get(), session.scene, session.type, session.missing},
      layout_{session.scene, PixelBytes(session.type)},
      watcher_(layout_, resources.host_memory()) {}

SceneUpdate SessionScene::Update(FrameScene scene, const FramePlan& plan) {
  SceneUpdate update{scene_};
  if (Edits* edits = std::get_if<Edits>(&scene)) {
    update.edits = std::move(*edits);
    update.changed = update.edits.rects;
  } else {
    update = FromView(std::get<SceneView>(scene), plan);
  }
  edited_ = edited_ || !update.edits.rects.empty();
  return update;
}

void SessionScene::Invalidate() {
  watcher_.Changes({}, false);
  if (stale_) stale_->Mark(std::nullopt);
}

SceneUpdate SessionScene::FromView(const SceneView& view, const FramePlan& plan) {
  if (scene_.pixels != nullptr && !stale_) stale_.emplace(scene_.shape);
  // Changes count even if nothing is read, since the next frame's are relative to this scene.
  SceneUpdate update{.scene = scene_, .changed = watcher_.Changes(view, WorthSearching(plan))};
  if (stale_) stale_->Mark(update.changed);
  if (!plan.reads_scene()) return update;
  if (stale_) {
    const StaleCells::Taken read = stale_->Take(plan.Windows(scene_.shape));
    update.edits = layout_.Borrow(view.pixels, stale_->ToRects(read.runs));
  } else if (reinterpret_cast<uintptr_t>(view.pixels) % layout_.pixel_bytes == 0) {
    update.scene.pixels = const_cast<std::byte*>(view.pixels);  // With no edits, it is only read.
  } else {
    aligned_.resize(CeilDiv(layout_.bytes(), sizeof(double)));
    update.scene.pixels = reinterpret_cast<std::byte*>(aligned_.data());
    std::memcpy(update.scene.pixels, view.pixels, layout_.bytes());
  }
  return update;
}

bool SessionScene::WorthSearching(const FramePlan& plan) const {
  // A comparison pays if the samples read this many times as much as it does.
  constexpr int64_t kReadsPerComparison = 8;
  if (!resources_.options().shortcuts) return false;
  if (!plan.layers.empty()) return true;  // A search saves drawing them again.
  const Sampling* sampling = plan.sampling();
  if (sampling == nullptr) return false;
  const Shape reticle = sampling->set.shape.reticle;
  const bool saves_copying = stale_.has_value();
  const bool saves_sums =
      !sampling->resampling && TileCount(reticle) >= resources_.backend().info().min_kept_tiles;
  return (saves_copying || saves_sums) &&
         sampling->sums() * reticle.pixels() >= kReadsPerComparison * scene_.shape.pixels();
}

}  // namespace reticle::engine
