// Reads the scenes that a command works on: files or a dark scene, with any layers over them.
#ifndef RETICLE_CLI_COMMANDS_SCENES_H_
#define RETICLE_CLI_COMMANDS_SCENES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands/connection.h"
#include "cli/commands/layer_file.h"
#include "formats/images/image_stack.h"

namespace reticle::cli {

struct SceneOptions {
  std::vector<std::string> files;  // Either `files` is given, or the `size` of a dark scene.
  Shape size;
  std::string layers;
  Missing missing = Missing::kNan;
  formats::FileOrder order = formats::FileOrder::kUnspecified;
};

class Scenes {
 public:
  static absl::StatusOr<Scenes> Open(const SceneOptions& options);

  // A stack has its own frames. One image or a dark scene runs to the layers' last frame.
  int64_t frames() const { return frames_; }
  Shape shape() const { return session_.scene; }
  PixelType type() const { return session_.type; }
  bool has_layers() const { return layers_.has_value(); }
  // Returns null for a dark scene. Reading from the images directly does not disturb Read.
  formats::ImageStack* images() const { return images_.get(); }
  const std::vector<std::string>& inputs() const { return inputs_; }  // Every file that is read.
  const SessionOptions& session_options() const { return session_; }

  // Fails if an input file has changed. Call it before any output is committed.
  absl::Status CheckUnchanged() const { return formats::CheckUnchanged(snapshots_); }

  // Refuses a frame past the last. A scene that never changes has no last frame.
  absl::Status CheckHasFrame(int64_t frame) const;

  // If the error is that an output is too long, adds the line that decided the number of frames.
  absl::Status ExplainLength(const absl::Status& status) const;

  // Checks any layers against the limits of a session that also needs `other_sets` other sets.
  absl::Status CheckLayers(const Limits& limits, int32_t other_sets) const;
  absl::Status AttachLayers(Connection& connection);

  // Call AttachLayers first. The scene lasts until the next call. It may be marked as unchanged
  // from the one before, so give the session every scene that is read.
  absl::StatusOr<Scene> Read(int64_t frame);

 private:
  Scenes() = default;

  bool has_stack() const { return images_ != nullptr && images_->info().frames > 1; }
  absl::StatusOr<Scene> ReadImage(int64_t frame);
  // Returns the row of the layers that decides the number of frames, or null.
  const formats::LayerRow* deciding_row() const;

  std::unique_ptr<formats::ImageStack> images_;
  std::vector<std::byte> pixels_;
  int64_t frame_in_pixels_ = -1;
  std::optional<LayerFile> layers_;
  int64_t frames_ = 1;
  std::vector<std::string> inputs_;
  std::vector<formats::FileSnapshot> snapshots_;
  SessionOptions session_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_SCENES_H_
