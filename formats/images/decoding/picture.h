#ifndef RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_
#define RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_

#include <functional>
#include <memory>

#include "absl/strings/string_view.h"
#include "formats/images/decoding/channels.h"
#include "formats/images/decoding/decoder.h"

namespace reticle::formats {

// The one picture in a file, of unsigned integers.
struct Picture {
  Shape shape;
  int bits = 8;  // In a value: 16, or up to 8.
  Channels channels;
  std::function<absl::Status(FrameFiller&)> fill;  // Gives it all the pixels.
  int orientation = 1;                             // As for Orient.
};

// Applies channel= and the orientation.
DecoderOr DecodePicture(Picture picture, const ImageRequest& request);

// The frames as they are meant to be seen, unless the request is for the raw values. `orientation`
// is 1 to 8, as in TIFF and Exif. Any other says nothing.
std::unique_ptr<Decoder> Orient(std::unique_ptr<Decoder> stored, int orientation,
                                const ImageRequest& request);

// From the Exif data of a JPEG or a PNG, which begin as a TIFF does. It is 1 if they have none.
int ExifOrientation(absl::string_view exif);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_
