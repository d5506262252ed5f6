// A picture may say that its rows are not stored from the top, or that they are its columns.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_ORIENTATION_H_
#define RETICLE_FORMATS_IMAGES_DECODING_ORIENTATION_H_

#include <memory>

#include "absl/strings/string_view.h"
#include "formats/images/decoding/decoder.h"

namespace reticle::formats {

// The frames as they are meant to be seen, unless the request is for the raw values. `orientation`
// is 1 to 8, as in TIFF and Exif. Any other says nothing.
std::unique_ptr<Decoder> Orient(std::unique_ptr<Decoder> stored, int orientation,
                                const Request& request);

// From the Exif data of a JPEG or a PNG, which begin as a TIFF does. It is 1 if they have none.
int ExifOrientation(absl::string_view exif);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_ORIENTATION_H_
