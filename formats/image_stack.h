// Images in users' files: scenes, stacks of them, reticles and templates.
#ifndef RETICLE_FORMATS_IMAGE_STACK_H_
#define RETICLE_FORMATS_IMAGE_STACK_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle::formats {

struct StackInfo {
  int64_t frames = 0;  // 1 for a lone image.
  Shape shape;
  std::string format;       // Such as "TIFF".
  std::string stored_type;  // Such as "int16".
  // The narrowest type that holds every raw value exactly.
  PixelType scene_type = PixelType::kFloat64;
  double full_scale = 1;  // The raw value that, in a mask, is a transmission of 1.
};

// An open file, read a frame at a time, in any order, by one thread. Errors name the file.
class ImageStack {
 public:
  virtual ~ImageStack() = default;

  virtual const StackInfo& info() const = 0;

  // The raw values, as info().scene_type, into memory aligned for that type.
  virtual absl::Status ReadScene(int64_t frame, std::span<std::byte> pixels) = 0;

  // The values as transmissions: full scale is 1 in an unsigned-integer PNG, PGM or TIFF, and any
  // other file is taken as stored.
  virtual absl::Status ReadMask(int64_t frame, std::span<float> pixels) = 0;
};

// Tells the format from the content, and checks the header against the file's size. Colour and
// damaged pixels are found only when a frame is read. A frame may be past any server's limits, so
// check its shape before making room for it.
absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageStack(const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGE_STACK_H_
