#ifndef RETICLE_FORMATS_IMAGES_FITS_SCREEN_H_
#define RETICLE_FORMATS_IMAGES_FITS_SCREEN_H_

#include <cstdint>

#include "absl/status/status.h"
#include "formats/input_file.h"

namespace reticle::formats {

// CFITSIO allocates whatever a damaged table or tile-compressed image asks for, and divides by its
// sizes, some of that as soon as it moves there. So each extension's header is checked first.
absl::Status ScreenFitsExtension(const InputFile& file, int64_t header_start);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_FITS_SCREEN_H_
