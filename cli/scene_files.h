#ifndef RETICLE_CLI_SCENE_FILES_H_
#define RETICLE_CLI_SCENE_FILES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "formats/image_stack.h"
#include "reticle/frame.h"

namespace reticle::cli {

// The images of one file or several, as successive frames of one shape, in the widest of their
// types. One file is open at a time, and frames are read as they are asked for.
class SceneFiles {
 public:
  static absl::StatusOr<SceneFiles> Open(std::vector<std::string> paths);

  int64_t frames() const { return ends_.back(); }
  Shape shape() const { return shape_; }
  PixelType type() const { return type_; }

  // The view lasts until the next call.
  absl::StatusOr<Scene> Read(int64_t frame);

  // Fills `pixels`, which holds whole frames, with those from `first`.
  absl::Status ReadBlock(int64_t first, std::span<std::byte> pixels);

 private:
  SceneFiles() = default;

  absl::Status ReadInto(int64_t frame, std::span<std::byte> pixels);

  std::vector<std::string> paths_;
  std::vector<int64_t> ends_;  // One past each file's last frame.
  Shape shape_;
  PixelType type_ = PixelType::kUint8;

  std::unique_ptr<formats::ImageStack> stack_;
  size_t stack_index_ = 0;
  int64_t frame_ = -1;  // The one in pixels_.
  std::vector<std::byte> pixels_;
  std::vector<std::byte> narrow_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_SCENE_FILES_H_
