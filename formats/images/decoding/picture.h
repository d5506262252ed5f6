// Decodes files that hold one picture of unsigned integers, such as PNG, JPEG and BMP.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_
#define RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_

#include <functional>
#include <memory>

#include "absl/strings/string_view.h"
#include "formats/images/decoding/channels.h"
#include "formats/images/decoding/decoder.h"

namespace reticle::formats {

struct Picture {
  Shape shape;
  int bits = 8;  // The bits in each value: 16, or up to 8.
  Channels channels;
  std::function<absl::Status(FrameFiller&)> fill;  // Passes all the pixels to the filler.
  int orientation = 1;                             // See Orient.
};

// Applies channel= and the orientation.
DecoderOr DecodePicture(Picture picture, const ImageRequest& request);

// Flips or transposes the frames to be as viewers show them, unless raw=yes is given. `orientation`
// is 1 to 8, as in TIFF and Exif, and any other value is ignored.
std::unique_ptr<Decoder> Orient(std::unique_ptr<Decoder> stored, int orientation,
                                const ImageRequest& request);

// Reads the orientation from the Exif data of a JPEG or a PNG, or returns 1 if there is none.
int ExifOrientation(absl::string_view exif);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_
