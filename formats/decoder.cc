#include "formats/decoder.h"

#include "formats/errors.h"
#include "reticle/limits.h"

namespace reticle::formats {

absl::StatusOr<Shape> CheckedShape(int64_t height, int64_t width) {
  if (height < 1 || width < 1) {
    return Invalid("an image of ", height, " x ", width, " has no pixels");
  }
  if (height > kMaxSide || width > kMaxSide) {
    return absl::OutOfRangeError(absl::StrCat("an image of ", height, " x ", width,
                                              " exceeds the limit of ", kMaxSide,
                                              " pixels a side"));
  }
  return Shape{static_cast<int32_t>(height), static_cast<int32_t>(width)};
}

absl::Status CheckCompression(const InputFile& file, int64_t bytes, int64_t best_ratio) {
  if (bytes / best_ratio <= file.size()) return absl::OkStatus();
  return Invalid("the file is truncated or damaged: its ", file.size(), " bytes cannot hold the ",
                 bytes, " bytes of pixels that its header promises");
}

}  // namespace reticle::formats
