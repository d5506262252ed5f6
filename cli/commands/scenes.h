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
  std::vector<std::string> files;  // Either these, or the size of a dark scene.
  Shape size;
  std::string layers;
  Missing missing = Missing::kNan;
  formats::FileOrder order = formats::FileOrder::kUnspecified;
};

// The frames that a command works on: files or darkness, with any layers over them.
class Scenes {
 public:
  static absl::StatusOr<Scenes> Open(const SceneOptions& options);

  // Those of the files. Over one image or darkness, they run to the last that a layer names.
  int64_t frames() const { return frames_; }
  Shape shape() const { return session_.scene; }
  PixelType type() const { return session_.type; }
  bool has_layers() const { return layers_.has_value(); }
  // Null over a dark scene. Reading them does not disturb Read.
  formats::ImageStack* images() const { return images_.get(); }
  const std::vector<std::string>& inputs() const { return inputs_; }  // Every file that is read.
  const SessionOptions& session_options() const { return session_; }

  // Call it before any output is committed.
  absl::Status CheckUnchanged() const { return formats::CheckUnchanged(snapshots_); }

  // Refuses a frame past the last. A scene that never changes has none.
  absl::Status CheckHasFrame(int64_t frame) const;

  // Adds, to the error of an output that has no room, any line that decided the number of frames.
  absl::Status ExplainLength(const absl::Status& status) const;

  // For a session that needs `other_sets` besides those of the layers.
  absl::Status CheckLayers(const Limits& limits, int32_t other_sets) const;
  absl::Status AttachLayers(Connection& connection);

  // Call AttachLayers first. The view lasts until the next call. It may say that it equals the
  // scene read before, so give the session every scene that is read.
  absl::StatusOr<Scene> Read(int64_t frame);

 private:
  Scenes() = default;

  bool has_stack() const { return images_ != nullptr && images_->info().frames > 1; }
  absl::StatusOr<Scene> ReadImage(int64_t frame);
  // The row of the layers that decides the number of frames, or null.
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
