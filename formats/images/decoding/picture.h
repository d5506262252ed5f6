#ifndef RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_
#define RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_

#include <cstdint>
#include <functional>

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
DecoderOr DecodePicture(Picture picture, const Request& request);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_PICTURE_H_
