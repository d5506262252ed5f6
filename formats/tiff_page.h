// How one page of a TIFF stores its pixels.
#ifndef RETICLE_FORMATS_TIFF_PAGE_H_
#define RETICLE_FORMATS_TIFF_PAGE_H_

#include <tiffio.h>

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/decoder.h"
#include "formats/input_file.h"

namespace reticle::formats {

struct TiffPage {
  Layout layout;

  int bits = 0;         // In a stored sample.
  int channels = 1;     // The leading samples of a pixel, which must agree. The rest are alpha.
  bool planar = false;  // Each channel has its own blocks.
  int interleaved = 1;  // Samples for each pixel in a block.
  // For each index, its grey value or kColoured. Empty if there is no palette.
  std::vector<int32_t> palette;
  static constexpr int32_t kColoured = -1;

  // A block is a tile or a strip. Tiles may overhang the image.
  bool tiled = false;
  Shape block;
  int64_t block_row_bytes = 0;
};

// Whether the current page is a thumbnail or a transparency mask, and so not a frame.
bool IsAuxiliaryPage(TIFF* tiff);

// Checks the current page against the file's size, and readies libtiff to decode it.
absl::StatusOr<TiffPage> PreparePage(TIFF* tiff, const InputFile& file);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TIFF_PAGE_H_
