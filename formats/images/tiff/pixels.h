#ifndef RETICLE_FORMATS_IMAGES_TIFF_PIXELS_H_
#define RETICLE_FORMATS_IMAGES_TIFF_PIXELS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "formats/images/decoding/channels.h"
#include "formats/images/tiff/page.h"
#include "formats/tiff_handle.h"

namespace reticle::formats {

// With what libtiff has complained of.
absl::Status TiffError(const TiffHandle& tiff);

// Reads the pixels of a TIFF's current page. The file and the handle must outlive it.
class TiffPixels {
 public:
  TiffPixels(const InputFile& file, TiffHandle& tiff) : file_(file), tiff_(tiff) {}

  // With a `shift`, the page is uncompressed, and the image that is read lies so many bytes after
  // the page's own.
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

#endif  // RETICLE_FORMATS_IMAGES_TIFF_PIXELS_H_
