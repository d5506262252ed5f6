#include "client/c/scene_source.h"

#include "client/c/boundary.h"
#include "client/session/server_flags.h"
#include "core/model/limit_checks.h"

namespace reticle::c {

absl::StatusOr<Scene> SceneSource::Next(const absl::Status& others, const void* pixels,
                                        size_t bytes, const reticle_scene_options* options,
                                        std::optional<void*> gpu_stream) {
  const bool follows_on = std::exchange(previous_was_passed_on_, false);
  RETICLE_RETURN_IF_ERROR(others);
  const reticle_scene_options defaults;
  const auto& [dark, layers, promise] = options != nullptr ? *options : defaults;
  const std::vector<Rect>* changes = promise && follows_on ? &*promise : nullptr;
  // A promise that goes unused is checked too, so that an error does not depend on the call before.
  if (promise) RETICLE_RETURN_IF_ERROR(CheckChanges(*promise, format_.shape));

  Scene scene = Scene::Dark();
  if (dark) {
    if (pixels != nullptr || bytes > 0) {
      return absl::InvalidArgumentError("the scene is dark, so pixels must be NULL, of 0 bytes");
    }
    transposed_.Forget();
  } else if (gpu_stream) {
    RETICLE_RETURN_IF_ERROR(format_.Check(pixels, bytes, 1));
    transposed_.Forget();
    scene = format_.OnGpu(pixels, 1, *gpu_stream);
  } else {
    RETICLE_RETURN_IF_ERROR(format_.Check(pixels, bytes, 1));
    std::span<const std::byte> rows(static_cast<const std::byte*>(pixels), bytes);
    if (format_.is_column_major()) {
      if (!follows_on) transposed_.Forget();
      changes = transposed_.Update(rows.data(), changes);
      rows = transposed_.rows();
    }
    scene = Scene(format_.type, rows);
  }
  previous_was_passed_on_ = true;
  return (changes != nullptr ? scene.ChangedOnlyIn(*changes) : scene).With(layers);
}

}  // namespace reticle::c

using reticle::c::Create;
using reticle::c::Modify;

int reticle_scene_options_create(reticle_scene_options** options) {
  return Create(options, [] { return reticle_scene_options(); });
}

void reticle_scene_options_destroy(reticle_scene_options* options) { delete options; }

int reticle_scene_options_clear(reticle_scene_options* options) {
  return Modify(options, [](reticle_scene_options& all) {
    all.dark = false;
    all.layers.clear();
    all.changes.reset();
    return absl::OkStatus();
  });
}

int reticle_scene_options_set_dark(reticle_scene_options* options) {
  return Modify(options, [](reticle_scene_options& all) {
    all.dark = true;
    return absl::OkStatus();
  });
}

int reticle_scene_options_add_layer(reticle_scene_options* options, uint32_t set_id, int32_t index,
                                    double dx, double dy, double degrees, double scale, double gain,
                                    int mode) {
  return Modify(options, [&](reticle_scene_options& all) {
    reticle::Layer layer{reticle::SetId{set_id}, index, dx, dy, degrees, scale, gain};
    RETICLE_ASSIGN_OR_RETURN(layer.mode, reticle::c::ToLayerMode(mode));
    RETICLE_RETURN_IF_ERROR(reticle::WithoutServerFlags(
        reticle::CheckLayerCount(std::ssize(all.layers) + 1, reticle::WidestLimits())));
    all.layers.push_back(layer);
    return absl::OkStatus();
  });
}

int reticle_scene_options_set_changes(reticle_scene_options* options, const int32_t* rectangles,
                                      size_t size) {
  return Modify(options, [&](reticle_scene_options& all) {
    RETICLE_RETURN_IF_ERROR(reticle::c::CheckList(
        "rectangles", rectangles, size, int64_t{4} * reticle::WidestLimits().rects_per_frame));
    if (size % 4 != 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("rectangles has ", size, " elements, but each rectangle is four"));
    }
    std::vector<reticle::Rect> rects;
    for (const int32_t* next = rectangles; next != rectangles + size; next += 4) {
      rects.push_back({next[0], next[1], next[2], next[3]});
    }
    all.changes = std::move(rects);
    return absl::OkStatus();
  });
}
