// Reads the values of one image in a FITS file.
#ifndef RETICLE_FORMATS_IMAGES_FITS_IMAGE_H_
#define RETICLE_FORMATS_IMAGES_FITS_IMAGE_H_

#include <fitsio.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "formats/images/decoding/array.h"

namespace reticle::formats {

struct FitsFile {
  struct Close {
    void operator()(fitsfile* fits) const;
  };

  InputFile input;
  std::unique_ptr<fitsfile, Close> fits;
};

// Converts CFITSIO's status code.
absl::Status FitsStatus(int code);

// Returns the type in which the current header's image is stored, such as "uint16".
absl::StatusOr<std::string> FitsTypeName(fitsfile* fits);

// Decodes the current header's image, whose axes are `sides`. The file must stay at that header.
DecoderOr DecodeFitsImage(const std::shared_ptr<FitsFile>& file, Sides sides,
                          const ImageRequest& request);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_FITS_IMAGE_H_
