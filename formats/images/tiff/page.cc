#include "formats/images/tiff/page.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "formats/errors.h"
#include "formats/images/decoding/array.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// This is far more samples than any pixel has, and few enough that no count of bytes overflows.
constexpr int kMostSamples = 1024;

absl::Status ReadType(TIFF* tiff, TiffPage& page) {
  page.bits = Tag<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE, 1);
  StoredType type = {.bytes = static_cast<int>(std::bit_ceil((page.bits + 7U) / 8))};
  const int format = Tag<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP) {
    return ComplexError();
  }
  if (format == SAMPLEFORMAT_INT) type.kind = StoredType::kSigned;
  if (format == SAMPLEFORMAT_IEEEFP) type.kind = StoredType::kFloat;
  const bool usual = type.kind == StoredType::kFloat ? page.bits == 16 || page.bits == 32
                                                     : page.bits >= 1 && page.bits <= 32;
  page.layout.type_name = TypeName(type.kind, page.bits);
  if (!usual && page.bits != 64) {
    return Invalid("pixels of type ", page.layout.type_name, " are not read: save them as float32");
  }
  page.layout.type = type;
  if (type.kind == StoredType::kUnsigned) page.layout.white = std::ldexp(1, page.bits) - 1;
  return absl::OkStatus();
}

absl::Status ReadPalette(TIFF* tiff, TiffPage& page) {
  uint16_t* red = nullptr;
  uint16_t* green = nullptr;
  uint16_t* blue = nullptr;
  if (page.bits > 16 || page.layout.type.kind != StoredType::kUnsigned ||
      TIFFGetField(tiff, TIFFTAG_COLORMAP, &red, &green, &blue) == 0) {
    return Invalid("the TIFF's palette is damaged");
  }
  // Entries have 16 bits, and most are 8-bit values times 256 or 257.
  const std::span<const uint16_t> greys(red, size_t{1} << page.bits);
  const bool narrow =
      std::ranges::all_of(greys, [](int grey) { return grey % 256 == 0 || grey % 257 == 0; });
  std::vector<Palette::Colour> colours;
  const auto value = [&](uint16_t entry) {
    return static_cast<uint16_t>(entry >> (narrow ? 8 : 0));
  };
  for (size_t i = 0; i < greys.size(); ++i) {
    colours.push_back({value(red[i]), value(green[i]), value(blue[i])});
  }
  page.channels =
      page.palette.emplace(std::move(colours), /*has_alpha=*/false, narrow ? 1 : 2).channels();
  page.layout.type.bytes = narrow ? 1 : 2;
  page.layout.type_name = narrow ? "uint8" : "uint16";
  page.layout.white = narrow ? 255 : 65535;
  return absl::OkStatus();
}

absl::Status ReadChannels(TIFF* tiff, bool is_by_imagej, TiffPage& page) {
  const int samples = Tag<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
  const bool planar = Tag<uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  page.interleaved = planar ? 1 : samples;
  page.planes = planar ? samples : 1;
  int photometric = Tag<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  if (photometric == PHOTOMETRIC_YCBCR && !planar &&
      Tag<uint16_t>(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG) {
    TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    photometric = PHOTOMETRIC_RGB;
  }
  if (photometric == PHOTOMETRIC_PALETTE && is_by_imagej) photometric = PHOTOMETRIC_MINISBLACK;
  if (photometric == PHOTOMETRIC_RGB) {
    page.channels = {3, samples, samples > 3 ? std::optional(3) : std::nullopt};
  } else if (photometric == PHOTOMETRIC_PALETTE) {
    RETICLE_RETURN_IF_ERROR(ReadPalette(tiff, page));
    page.planes = 1;
  } else if (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE) {
    // Extra samples that are not alpha are further bands, and none may be dropped unseen.
    uint16_t extras = 0;
    uint16_t* kinds = nullptr;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    const bool alpha = extras > 0 && kinds[extras - 1] != EXTRASAMPLE_UNSPECIFIED;
    page.channels =
        alpha && samples > 1 ? Channels::Of(samples - 1, true) : Channels::Of(samples, false);
    page.white_is_zero = photometric == PHOTOMETRIC_MINISWHITE;
  } else {
    return Invalid("its colour space is neither grey nor RGB: convert it to grey");
  }
  if (samples < (photometric == PHOTOMETRIC_RGB ? 3 : 1) || samples > kMostSamples) {
    return Invalid("the TIFF is damaged: a pixel cannot have ", samples, " samples");
  }
  return absl::OkStatus();
}

int64_t BestRatio(int compression) {
  switch (compression) {
    case COMPRESSION_NONE:
      return 1;
    case COMPRESSION_PACKBITS:
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
      return kBestDeflateRatio;
    case COMPRESSION_LZW:
      return 4096;  // One LZW code stands for at most this many bytes.
    default:
      return kBestRatio;
  }
}

absl::Status ReadBlocks(TIFF* tiff, const InputFile& file, TiffPage& page) {
  const int compression = Tag<uint16_t>(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  if (TIFFIsCODECConfigured(compression) == 0) {
    return Invalid("TIFF compression ", compression, " is not read: use LZW, Deflate or none");
  }
  const Shape shape = page.layout.shape;
  page.tiled = TIFFIsTiled(tiff) != 0;
  const uint32_t strip_rows =
      std::min<uint32_t>(Tag<uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP, shape.height), shape.height);
  RETICLE_ASSIGN_OR_RETURN(
      page.block,
      Within("a tile or strip", page.tiled ? CheckedShape(Tag<uint32_t>(tiff, TIFFTAG_TILELENGTH),
                                                          Tag<uint32_t>(tiff, TIFFTAG_TILEWIDTH))
                                           : CheckedShape(strip_rows, shape.width)));
  const int64_t pixel_bits = int64_t{page.bits} * page.interleaved;
  page.block_row_bytes = (page.block.width * pixel_bits + 7) / 8;
  RETICLE_RETURN_IF_ERROR(
      CheckCompression(file, std::max(shape.pixels(), page.block.pixels()) * pixel_bits / 8,
                       BestRatio(compression)));

  const uint32_t blocks = page.tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
  const auto size = static_cast<uint64_t>(file.size());
  for (uint32_t i = 0; i < blocks; ++i) {
    const uint64_t offset = TIFFGetStrileOffset(tiff, i);
    const uint64_t bytes = TIFFGetStrileByteCount(tiff, i);
    if (offset == 0 || bytes == 0 || offset > size || bytes > size - offset) {
      return Invalid("the file is truncated or damaged: ", page.tiled ? "tile " : "strip ", i,
                     " is missing");
    }
  }
  return absl::OkStatus();
}

// libtiff leaves whole bytes in this machine's order, and other widths packed high bit first.
uint64_t LoadSample(const std::byte* row, int64_t index, int bits) {
  if (bits % 8 != 0) return PackedSample(row, index, bits);
  uint64_t sample = 0;
  std::memcpy(&sample, row + index * (bits / 8), bits / 8);
  return sample;
}

}  // namespace

bool IsAuxiliaryPage(TIFF* tiff) {
  return (Tag<uint32_t>(tiff, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

absl::StatusOr<TiffPage> PreparePage(TIFF* tiff, const InputFile& file, bool is_by_imagej) {
  TiffPage page;
  page.orientation = Tag<uint16_t>(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
  RETICLE_ASSIGN_OR_RETURN(page.layout.shape,
                           CheckedShape(Tag<uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
                                        Tag<uint32_t>(tiff, TIFFTAG_IMAGEWIDTH)));
  if (Tag<uint32_t>(tiff, TIFFTAG_IMAGEDEPTH) > 1) {
    return Invalid("the page is a volume: save a page for each frame");
  }
  RETICLE_RETURN_IF_ERROR(ReadType(tiff, page));
  RETICLE_RETURN_IF_ERROR(ReadChannels(tiff, is_by_imagej, page));
  RETICLE_RETURN_IF_ERROR(ReadBlocks(tiff, file, page));
  return page;
}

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
