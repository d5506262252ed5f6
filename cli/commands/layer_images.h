// Reads the distinct images that a table of layers names.
#ifndef RETICLE_CLI_COMMANDS_LAYER_IMAGES_H_
#define RETICLE_CLI_COMMANDS_LAYER_IMAGES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/image_stack.h"
#include "formats/tables/layer_table.h"

namespace reticle::cli {

// One file is open at a time. Errors name the table, and the first line that uses the image.
class LayerImages {
 public:
  struct Image {
    int64_t line = 0;
    size_t file = 0;
    int64_t index = 0;
    LayerMode mode = LayerMode::kAdd;  // An image that occludes is read as a mask.
    Shape shape = {};
    std::vector<float> pixels = {};  // Empty if the image did not fit in kMostKeptBytes.
  };

  // Opens each file once, and keeps the images that fit in kMostKeptBytes. `path` is the table's.
  static absl::StatusOr<LayerImages> Open(std::string path, const formats::LayerTable& table);

  std::span<const Image> images() const { return images_; }
  size_t ImageOfRow(size_t row) const { return image_of_row_[row]; }
  const std::vector<std::string>& files_read() const { return files_read_; }

  // Reads the image's file again if its pixels were not kept.
  absl::Status Load(size_t image, std::span<float> pixels);

 private:
  static constexpr int64_t kMostKeptBytes = int64_t{256} << 20;

  LayerImages() = default;

  // Opens the image's file as stack_, and checks that the file has the image.
  absl::Status Find(const Image& image);
  absl::Status Read(const Image& image, std::span<float> pixels);

  std::string path_;
  std::vector<std::string> files_;
  std::vector<Image> images_;  // The images of one file are adjacent.
  std::vector<size_t> image_of_row_;

  std::vector<std::string> files_read_;
  std::shared_ptr<formats::Warnings> warnings_;

  std::unique_ptr<formats::ImageStack> stack_;
  std::pair<size_t, LayerMode> open_ = {};  // The file and the mode that stack_ was opened with.
  bool full_scale_inferred_ = false;        // Whether stack_ has no more need of InferFullScale.
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_LAYER_IMAGES_H_
