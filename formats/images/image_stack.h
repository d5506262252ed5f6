// Reads images from users' files: scenes, stacks of scenes, reticles and templates. Start here.
#ifndef RETICLE_FORMATS_IMAGES_IMAGE_STACK_H_
#define RETICLE_FORMATS_IMAGES_IMAGE_STACK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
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
  bool first_axis_fastest = false;  // True for MATLAB. Otherwise the last leading axis is fastest.
  Shape shape;
  std::string format;       // Such as "TIFF".
  std::string stored_type;  // Such as "int16".
  // The narrowest of kPixelTypes that holds every raw value exactly.
  PixelType scene_type = PixelType::kFloat64;
  // The type that needs no conversion, if every frame has one. Otherwise it is scene_type.
  PixelType own_type = PixelType::kFloat64;
  // In a mask, this raw value is a transmission of 1. It is 0 if the files disagree on the value.
  double full_scale = 1;
  bool is_sparse = false;               // Whether every file stores only the pixels that are not 0.
  std::optional<OtherAxes> other_axes;  // The usual alternative to axes=, if that is not given.
  std::vector<FileSnapshot> snapshots;  // One for each file that is read.

  std::vector<std::string> files() const {
    std::vector<std::string> paths;
    for (const FileSnapshot& snapshot : snapshots) paths.push_back(snapshot.path());
    return paths;
  }
};

// The full scale that is assumed for a picture with no max=. For any other frame, `white` is 0.
struct AssumedScale {
  double white = 0;
  bool is_inverted = false;
};

// Images that one thread at a time may read, in any order. Errors name the file. A file that has
// changed is an error: each read checks some of the files, and CheckUnchanged checks them all.
class ImageStack {
 public:
  virtual ~ImageStack() = default;

  virtual const StackInfo& info() const = 0;

  // Reads values of info().scene_type into memory aligned for that type. `pixels` holds one frame,
  // or several from `frame` on.
  absl::Status ReadScene(int64_t frame, std::span<std::byte> pixels) {
    return ReadAs(info().scene_type, frame, pixels);
  }
  // The same for either info().scene_type or info().own_type.
  virtual absl::Status ReadAs(PixelType type, int64_t frame, std::span<std::byte> pixels) = 0;

  // Reads one frame's values as transmissions: each is divided by its file's full scale.
  virtual absl::Status ReadMask(int64_t frame, std::span<float> pixels) = 0;

  // For a stack that is sparse, gives the pixels that are not 0, in reading order. `pixel` counts
  // within the frame. With `as_masks`, each value is divided by its file's full scale.
  using TakeNonzero = absl::FunctionRef<void(int64_t frame, int64_t pixel, double value)>;
  virtual absl::Status ReadNonzero(bool as_masks, TakeNonzero take) = 0;

  // Finds a frame, and any whole frames that follow it, in a file that stores them exactly as
  // they would be read in their own type. Returns nullopt if no file does.
  virtual std::optional<FileRegion> Locate(int64_t /*frame*/) { return std::nullopt; }

  // Returns the name of a frame's file, without its folder, if there are several files.
  virtual std::string FileOfFrame(int64_t /*frame*/) const { return {}; }

  virtual AssumedScale AssumedScaleOf(int64_t frame) const = 0;
  // Makes every frame whose full scale is assumed read as if max=1 had been given.
  virtual void SetFullScaleToOne() = 0;
};

// Each image of a signal is one row of weights, from an array with any number of axes.
enum class ImageRole { kAny, kScene, kMask, kSignal };

// The order of several names. If unspecified, an order such as frame10, frame2 is refused.
enum class FileOrder { kUnspecified, kNumeric, kGiven };

struct OpenOptions {
  ImageRole role = ImageRole::kAny;
  std::shared_ptr<Warnings> warnings = std::make_shared<Warnings>([](const auto& /*dropped*/) {});
  FileOrder order = FileOrder::kUnspecified;
  // A sparse matrix with a column for each pixel of this shape has such an image in each row.
  std::optional<Shape> scene = {};
};

// Opens the frames of one or more names, each a file or a folder as in image_name.h. The format is
// told from the content, and the header is checked against the file's size. Colour and damaged
// pixels are found only on reading. A frame may be past any node's limits, so check its shape
// before allocating for it.
absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageStack(std::span<const std::string> names,
                                                           const OpenOptions& options = {});

inline absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageStack(const std::string& name,
                                                                  const OpenOptions& options = {}) {
  return OpenImageStack({&name, 1}, options);
}

// Call this before masks are read. Pictures that hold only 0 and 1 get a full scale of 1, and those
// of 16 bits or more that hold only 0 and 255 are refused. Frames are read until one holds anything
// else, which is usually the first. `name` is for the message.
absl::Status InferFullScale(ImageStack& masks, const std::string& name);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_IMAGE_STACK_H_
