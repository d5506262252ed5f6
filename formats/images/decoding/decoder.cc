#include "formats/images/decoding/decoder.h"

#include "formats/errors.h"
#include "reticle/limits.h"
#include "util/status_macros.h"

namespace reticle::formats {

absl::Status Decoder::ReadFrames(int64_t first, std::span<std::byte> values) {
  const size_t each = layout_.frame_bytes();
  for (; !values.empty(); values = values.subspan(each)) {
    RETICLE_RETURN_IF_ERROR(Read(first++, values.first(each)));
  }
  return absl::OkStatus();
}

absl::Status CheckHasChannel(int64_t index, int64_t channels) {
  if (index < channels) return absl::OkStatus();
  return Invalid("there is no channel ", index, ": the last is ", channels - 1);
}

int64_t CappedProduct(std::span<const int64_t> factors, int64_t first) {
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(first, factor, &first)) first = INT64_MAX;
  }
  return first;
}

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
