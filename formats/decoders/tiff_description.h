// What ImageJ, OME, tifffile and MetaMorph say in a TIFF's first page of how its stack is laid out.
#ifndef RETICLE_FORMATS_DECODERS_TIFF_DESCRIPTION_H_
#define RETICLE_FORMATS_DECODERS_TIFF_DESCRIPTION_H_

#include <tiffio.h>

#include <cstdint>

namespace reticle::formats {

struct TiffDescription {
  // How many images there are, or 0 if it does not say.
  int64_t images = 0;
  // Whether, in a file with one directory, they all follow the first image's pixels.
  bool may_share_directory = false;
  // Whether the file may have several stacks of that many images, one after another.
  bool may_repeat = false;
  // Image i is of channel i / channel_step % channels.
  int64_t channels = 1;
  int64_t channel_step = 1;

  friend bool operator==(const TiffDescription&, const TiffDescription&) = default;
};

// Whether tifffile has marked the current page as standing for a whole stack.
bool IsMarkedTruncated(TIFF* tiff);

// Of the current page, whose image has `samples` values in all, and `channels` for each pixel.
TiffDescription DescribeStack(TIFF* tiff, int64_t samples, int channels);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_DECODERS_TIFF_DESCRIPTION_H_
