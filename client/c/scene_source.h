#ifndef RETICLE_CLIENT_C_SCENE_SOURCE_H_
#define RETICLE_CLIENT_C_SCENE_SOURCE_H_

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/c/image_format.h"
#include "client/c/transposed_scene.h"

// NOLINTNEXTLINE(readability-identifier-naming): the header names it.
struct reticle_scene_options {
  bool dark = false;
  std::vector<reticle::Layer> layers;
  std::optional<std::vector<reticle::Rect>> changes;
};

namespace reticle::c {

// Turns one session's scenes, as the caller holds them, into those of the C++ library.
class SceneSource {
 public:
  explicit SceneSource(ImageFormat format) : format_(format), transposed_(format) {}

  const ImageFormat& format() const { return format_; }

  // The scene must go to the session at once. It refers to the arguments, and lasts until the next.
  // `others` is the result of checking the call's other arguments: the caller's next rectangles are
  // relative to this scene even if the call is refused, so a refusal has to pass through here.
  // With a stream, even a null one, the pixels are on a GPU.
  absl::StatusOr<Scene> Next(const absl::Status& others, const void* pixels, size_t bytes,
                             const reticle_scene_options* options,
                             std::optional<void*> gpu_stream = {});

 private:
  ImageFormat format_;
  bool previous_was_passed_on_ = false;
  TransposedScene transposed_;  // If the scenes are column-major.
};

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_SCENE_SOURCE_H_
