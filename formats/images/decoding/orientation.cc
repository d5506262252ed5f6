#include "formats/images/decoding/orientation.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

class OrientedDecoder final : public Decoder {
 public:
  OrientedDecoder(Layout layout, std::unique_ptr<Decoder> stored, int orientation)
      : Decoder(std::move(layout)), stored_(std::move(stored)) {
    const auto [height, width] = stored_->layout().shape;
    // Whether the stored rows, and the stored columns, are seen in reverse.
    const bool upwards =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const bool backwards = orientation == 2 || orientation == 3 || orientation >= 7;
    corner_ = (upwards ? int64_t{height - 1} * width : 0) + (backwards ? width - 1 : 0);
    down_ = upwards ? -width : width;
    across_ = backwards ? -1 : 1;
    if (orientation >= 5) std::swap(down_, across_);
  }

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    frame_.resize(values.size());
    RETICLE_RETURN_IF_ERROR(stored_->Read(frame, frame_));
    const int bytes = layout().type.bytes;
    std::byte* to = values.data();
    for (int64_t row = 0; row < layout().shape.height; ++row) {
      for (int64_t column = 0; column < layout().shape.width; ++column, to += bytes) {
        std::memcpy(to, &frame_[(corner_ + row * down_ + column * across_) * bytes], bytes);
      }
    }
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<Decoder> stored_;
  // In a stored frame: the pixel that is seen at the top left, and the steps to its neighbours.
  int64_t corner_;
  int64_t down_;
  int64_t across_;
  std::vector<std::byte> frame_;
};

}  // namespace

std::unique_ptr<Decoder> Orient(std::unique_ptr<Decoder> stored, int orientation,
                                const Request& request) {
  if (orientation < 2 || orientation > 8 || request.name.is_raw()) return stored;
  Layout layout = stored->layout();
  if (orientation >= 5) std::swap(layout.shape.height, layout.shape.width);
  return std::make_unique<OrientedDecoder>(std::move(layout), std::move(stored), orientation);
}

int ExifOrientation(absl::string_view exif) {
  constexpr uint16_t kOrientationTag = 274;
  constexpr size_t kEntryBytes = 12;
  const bool big_endian = absl::StartsWith(exif, "MM");
  const auto word_at = [&](size_t at) {
    return NumberAt<uint16_t>(exif, std::min(at, exif.size()), big_endian);
  };
  const size_t directory = exif.size() < 8 ? 0 : NumberAt<uint32_t>(exif, 4, big_endian);
  for (size_t i = 0, entry = directory + 2; i < word_at(directory); ++i, entry += kEntryBytes) {
    if (word_at(entry) == kOrientationTag) return word_at(entry + 8);
  }
  return 1;
}

}  // namespace reticle::formats
