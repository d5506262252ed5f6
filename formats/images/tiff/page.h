// Describes how one page of a TIFF stores its pixels, and reads them.
#ifndef RETICLE_FORMATS_IMAGES_TIFF_PAGE_H_
#define RETICLE_FORMATS_IMAGES_TIFF_PAGE_H_

#include <tiffio.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/images/decoding/channels.h"
#include "formats/images/decoding/decoder.h"
#include "formats/input_file.h"
#include "formats/tiff_handle.h"

namespace reticle::formats {

struct TiffPage {
  Layout layout;

  int bits = 0;  // The bits in a stored sample.
  Channels channels;
  std::optional<Palette> palette;
  int planes = 1;       // More than one if each channel has its own blocks.
  int interleaved = 1;  // Samples for each pixel in a block.
  bool white_is_zero = false;
  int orientation = 1;  // See Orient.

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
// palette is only for display, so in a file by ImageJ the indices are the values.
absl::StatusOr<TiffPage> PreparePage(TIFF* tiff, const InputFile& file, bool is_by_imagej);

// Returns the error for a damaged TIFF, with libtiff's message.
absl::Status TiffError(const TiffHandle& tiff);

// Reads the pixels of a TIFF's current page. The file and the handle must outlive this object.
class TiffPixels {
 public:
  TiffPixels(const InputFile& file, TiffHandle& tiff) : file_(file), tiff_(tiff) {}

  // If `shift` is not 0, the page must be uncompressed, and the image that is read lies that many
  // bytes after the page's own.
  absl::Status Fill(TiffPage& page, int64_t shift, FrameFiller& filler);

 private:
  absl::Status ReadBlock(const TiffPage& page, int64_t shift, int plane, Rect rect);
  absl::Status PutRow(TiffPage& page, int plane, const std::byte* row, PixelRun run,
                      FrameFiller& filler);

  const InputFile& file_;
  TiffHandle& tiff_;
  std::vector<std::byte> block_;
  std::vector<std::byte> widened_;
  std::vector<uint16_t> indices_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TIFF_PAGE_H_
