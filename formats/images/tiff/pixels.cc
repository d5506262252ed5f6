#include "formats/images/tiff/pixels.h"

#include <algorithm>
#include <cstring>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// libtiff leaves whole bytes in this machine's order, and other widths packed high bit first.
uint64_t LoadSample(const std::byte* row, int64_t index, int bits) {
  if (bits % 8 != 0) return PackedSample(row, index, bits);
  uint64_t sample = 0;
  std::memcpy(&sample, row + index * (bits / 8), bits / 8);
  return sample;
}

}  // namespace

absl::Status TiffError(const TiffHandle& tiff) {
  return Invalid("the TIFF is truncated or damaged", tiff.error().empty() ? "" : ": ",
                 absl::CHexEscape(tiff.error()));
}

absl::Status TiffPixels::Fill(TiffPage& page, int64_t shift, FrameFiller& filler) {
  const Shape shape = page.layout.shape;
  for (int plane = 0; plane < page.planes; ++plane) {
    if (page.planes > 1 && !filler.Needs(plane)) continue;
    for (int32_t top = 0; top < shape.height; top += page.block.height) {
      for (int32_t left = 0; left < shape.width; left += page.block.width) {
        const Rect rect = {top, left, std::min(page.block.height, shape.height - top),
                           std::min(page.block.width, shape.width - left)};
        RETICLE_RETURN_IF_ERROR(ReadBlock(page, shift, plane, rect));
        for (int64_t r = 0; r < rect.height; ++r) {
          RETICLE_RETURN_IF_ERROR(PutRow(page, plane, &block_[r * page.block_row_bytes],
                                         {(top + r) * shape.width + left, rect.width}, filler));
        }
      }
    }
  }
  return absl::OkStatus();
}

absl::Status TiffPixels::ReadBlock(const TiffPage& page, int64_t shift, int plane, Rect rect) {
  TIFF* tiff = tiff_.get();
  const tmsize_t size = page.block_row_bytes * (page.tiled ? page.block.height : rect.height);
  const uint32_t index = page.tiled ? TIFFComputeTile(tiff, rect.left, rect.top, 0, plane)
                                    : TIFFComputeStrip(tiff, rect.top, plane);
  block_.resize(size);
  if (shift != 0) {
    RETICLE_RETURN_IF_ERROR(file_.Read(TIFFGetStrileOffset(tiff, index) + shift, block_));
    if (TIFFIsByteSwapped(tiff) != 0 && page.bits % 8 == 0) SwapBytes(block_, page.bits / 8);
    return absl::OkStatus();
  }
  tiff_.ClearError();
  const tmsize_t got = page.tiled ? TIFFReadEncodedTile(tiff, index, block_.data(), size)
                                  : TIFFReadEncodedStrip(tiff, index, block_.data(), size);
  return got == size && tiff_.error().empty() ? absl::OkStatus() : TiffError(tiff_);
}

absl::Status TiffPixels::PutRow(TiffPage& page, int plane, const std::byte* row, PixelRun run,
                                FrameFiller& filler) {
  const int bytes = page.layout.type.bytes;
  if (page.palette) {
    indices_.resize(run.count);
    for (int64_t i = 0; i < run.count; ++i) {
      indices_[i] = LoadSample(row, i * page.interleaved, page.bits);
    }
    RETICLE_ASSIGN_OR_RETURN(row, page.palette->LookUp(indices_));
  } else if (page.bits != 8 * bytes) {
    const uint64_t sign =
        page.layout.type.kind == StoredType::kSigned ? uint64_t{1} << (page.bits - 1) : 0;
    widened_.resize(run.count * page.interleaved * bytes);
    for (int64_t i = 0; i < run.count * page.interleaved; ++i) {
      const uint64_t value = (LoadSample(row, i, page.bits) ^ sign) - sign;
      std::memcpy(&widened_[i * bytes], &value, bytes);
    }
    row = widened_.data();
  }
  return page.planes > 1 ? filler.Put(plane, row, bytes, run) : filler.PutPixels(row, run);
}

}  // namespace reticle::formats
