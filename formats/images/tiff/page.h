// How one page of a TIFF stores its pixels.
#ifndef RETICLE_FORMATS_IMAGES_TIFF_PAGE_H_
#define RETICLE_FORMATS_IMAGES_TIFF_PAGE_H_

#include <tiffio.h>

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "formats/images/decoding/channels.h"
#include "formats/images/decoding/decoder.h"
#include "formats/input_file.h"

namespace reticle::formats {

struct TiffPage {
  Layout layout;

  int bits = 0;  // In a stored sample.
  Channels channels;
  std::optional<Palette> palette;
  int planes = 1;       // More than one if each channel has its own blocks.
  int interleaved = 1;  // Samples for each pixel in a block.
  bool white_is_zero = false;
  int orientation = 1;  // As for Orient.

  // A block is a tile or a strip. Tiles may overhang the image.
  bool tiled = false;
  Shape block;
  int64_t block_row_bytes = 0;
};

// `T` must be the type that libtiff uses for the tag.
template <typename T>
T Tag(TIFF* tiff, uint32_t tag, T absent = {}) {
  T value = absent;
  TIFFGetField(tiff, tag, &value);
  return value;
}

// Whether the current page is a thumbnail or a transparency mask, and so not a frame.
bool IsAuxiliaryPage(TIFF* tiff);

// Checks the current page against the file's size, and readies libtiff to decode it. ImageJ's
// palette is only for display, so in a file of its own the indices are the values.
absl::StatusOr<TiffPage> PreparePage(TIFF* tiff, const InputFile& file, bool is_by_imagej);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TIFF_PAGE_H_
