// Reads what ImageJ, tifffile, MetaMorph and GDAL record in a TIFF about its stack and its values.
#ifndef RETICLE_FORMATS_IMAGES_TIFF_DESCRIPTION_H_
#define RETICLE_FORMATS_IMAGES_TIFF_DESCRIPTION_H_

#include <tiffio.h>

#include <cstdint>

#include "formats/images/decoding/calibration.h"
#include "formats/images/tiff/page.h"

namespace reticle::formats {

struct TiffDescription {
  // The number of images, or 0 if the description does not say.
  int64_t images = 0;
  // Whether, in a file with one directory, the other images follow the first image's pixels.
  bool may_share_directory = false;
  // Image i is of channel i / channel_step % channels.
  int64_t channels = 1;
  int64_t channel_step = 1;
};

// Whether tifffile has marked the current page as standing for a whole stack.
bool IsMarkedTruncated(TIFF* tiff);

// Reads the description on the current page, whose image has `samples` values in all.
TiffDescription DescribeStack(TIFF* tiff, int64_t samples);

// These three read the current page's tags. The text lasts until another page is read.
absl::string_view DescriptionOf(TIFF* tiff);
bool IsByImageJ(TIFF* tiff);
bool IsByTifffile(TIFF* tiff);

// Returns the current page's calibration, with a scaling for each of a pixel's channels.
absl::StatusOr<Calibration> CalibrationOf(TIFF* tiff, const TiffPage& page);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TIFF_DESCRIPTION_H_
