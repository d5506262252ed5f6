// Images in users' files: scenes, stacks of them, reticles and templates.
#ifndef RETICLE_FORMATS_IMAGES_IMAGE_STACK_H_
#define RETICLE_FORMATS_IMAGES_IMAGE_STACK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/input_file.h"
#include "formats/warnings.h"
#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle::formats {

// The shape that frames would have under another value of axes=.
struct OtherAxes {
  std::string axes;
  Shape shape;
};

struct StackInfo {
  int64_t frames = 0;  // 1 for a lone image.
  // The axes that the frames lie along. Their product is `frames`.
  std::vector<int64_t> leading_axes;
  bool first_axis_fastest = false;  // As in MATLAB. Otherwise the last is, as the frames go by.
  Shape shape;
  std::string format;       // Such as "TIFF".
  std::string stored_type;  // Such as "int16".
  // The narrowest type that holds every raw value exactly.
  PixelType scene_type = PixelType::kFloat64;
  // The raw value that, in a mask, is a transmission of 1. It is 0 if the files differ in that.
  double full_scale = 1;
  std::optional<OtherAxes> other_axes;  // The usual alternative, unless the user has chosen.
  std::vector<FileSnapshot> snapshots;  // Of all the files that are read.

  std::vector<std::string> files() const {
    std::vector<std::string> paths;
    for (const FileSnapshot& snapshot : snapshots) paths.push_back(snapshot.path());
    return paths;
  }
};

// Of a picture for which max= is not given. For any other frame, `white` is 0.
struct AssumedScale {
  double white = 0;
  bool is_inverted = false;
};

// Open images, read in any order, by one thread at a time. Errors name the file. It is one if
// a file has changed, which each read checks for some of them and CheckUnchanged for all.
class ImageStack {
 public:
  virtual ~ImageStack() = default;

  virtual const StackInfo& info() const = 0;

  // The values, as info().scene_type, into memory aligned for that type. `pixels` holds one
  // frame, or several from `frame` on.
  virtual absl::Status ReadScene(int64_t frame, std::span<std::byte> pixels) = 0;

  // One frame's values as transmissions: each is divided by its file's full scale.
  virtual absl::Status ReadMask(int64_t frame, std::span<float> pixels) = 0;

  // Where a frame lies, with some whole frames that follow it, if one file holds them just as
  // ReadScene gives them.
  virtual std::optional<FileRegion> Locate(int64_t /*frame*/) { return std::nullopt; }

  // The name of a frame's file, without its folder, if there are several files.
  virtual std::string FileOfFrame(int64_t /*frame*/) const { return {}; }

  virtual AssumedScale AssumedScaleOf(int64_t frame) const = 0;
  // Reads every frame whose white is assumed as if max=1 had been given.
  virtual void SetFullScaleToOne() = 0;
};

enum class ImageRole { kAny, kScene, kMask };

// Of several names. Unless it is said, an order that looks like a shell's mistake is refused.
enum class FileOrder { kUnspecified, kNumeric, kGiven };

struct OpenOptions {
  ImageRole role = ImageRole::kAny;
  std::shared_ptr<Warnings> warnings = std::make_shared<Warnings>([](const auto& /*dropped*/) {});
  FileOrder order = FileOrder::kUnspecified;
};

// The frames of one name after another. Each is a file or a folder, as in image_name.h, and there
// is at least one. It tells the format from the content, and checks the header against the file's
// size. Colour and damaged pixels are found only when a frame is read. A frame may be past any
// server's limits, so check its shape before making room for it.
absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageStack(std::span<const std::string> names,
                                                           const OpenOptions& options = {});

inline absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageStack(const std::string& name,
                                                                  const OpenOptions& options = {}) {
  return OpenImageStack({&name, 1}, options);
}

// Call it before masks are read. Pictures that hold only 0 and 1 become open at 1, and deep ones
// that hold only 0 and 255 are refused. It reads frames until one shows otherwise, which is usually
// the first. `name` is for the message.
absl::Status InferFullScale(ImageStack& masks, const std::string& name);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_IMAGE_STACK_H_
