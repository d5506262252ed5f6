#include "formats/images/decoding/picture.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "util/status_macros.h"

namespace reticle::formats {

std::unique_ptr<Decoder> Orient(std::unique_ptr<Decoder> stored, int orientation,
                                const ImageRequest& request) {
  if (orientation < 2 || orientation > 8 || request.name.is_raw()) return stored;
  Layout layout = stored->layout();
  const auto [height, width] = layout.shape;
  const bool upwards = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool backwards = orientation == 2 || orientation == 3 || orientation >= 7;
  // `corner` is the stored pixel that is seen at the top left, and the steps lead to its
  // neighbours.
  const int64_t corner = (upwards ? int64_t{height - 1} * width : 0) + (backwards ? width - 1 : 0);
  int64_t down = upwards ? -width : width;
  int64_t across = backwards ? -1 : 1;
  if (orientation >= 5) {
    std::swap(down, across);
    std::swap(layout.shape.height, layout.shape.width);
  }
  auto read = [=, shape = layout.shape, bytes = layout.type.bytes, stored = std::move(stored),
               from = std::vector<std::byte>()](int64_t frame,
                                                std::span<std::byte> values) mutable {
    from.resize(values.size());
    RETICLE_RETURN_IF_ERROR(stored->Read(frame, from));
    std::byte* to = values.data();
    for (int64_t row = 0; row < shape.height; ++row) {
      for (int64_t column = 0; column < shape.width; ++column, to += bytes) {
        std::memcpy(to, &from[(corner + row * down + column * across) * bytes], bytes);
      }
    }
    return absl::OkStatus();
  };
  return MakeDecoder(layout, std::move(read));
}

int ExifOrientation(absl::string_view exif) {
  constexpr uint16_t kOrientationTag = 274;
  constexpr size_t kExifEntryBytes = 12;
  const bool big_endian = absl::StartsWith(exif, "MM");
  const auto word_at = [&](size_t at) {
    return NumberAt<uint16_t>(exif, std::min(at, exif.size()), big_endian);
  };
  const size_t directory = exif.size() < 8 ? 0 : NumberAt<uint32_t>(exif, 4, big_endian);
  for (size_t i = 0, entry = directory + 2; i < word_at(directory); ++i, entry += kExifEntryBytes) {
    if (word_at(entry) == kOrientationTag) return word_at(entry + 8);
  }
  return 1;
}

DecoderOr DecodePicture(Picture picture, const ImageRequest& request) {
  Layout layout = {.shape = picture.shape,
                   .type = {StoredType::kUnsigned, picture.bits == 16 ? 2 : 1},
                   .type_name = TypeName(StoredType::kUnsigned, picture.bits),
                   .white = (1 << picture.bits) - 1};
  RETICLE_ASSIGN_OR_RETURN(layout.frames, FramesPerPicture(picture.channels, request.name.channel));
  const int orientation = picture.orientation;
  auto read = [picture = std::move(picture), choice = request.name.channel,
               bytes = layout.type.bytes](int64_t frame, std::span<std::byte> values) {
    FrameFiller filler(picture.channels, choice, static_cast<int>(frame), bytes, values);
    RETICLE_RETURN_IF_ERROR(picture.fill(filler));
    return filler.CheckIsNotInAlpha();
  };
  return Orient(MakeDecoder(layout, std::move(read)), orientation, request);
}

}  // namespace reticle::formats
