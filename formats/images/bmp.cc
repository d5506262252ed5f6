// Reads windows and OS/2 bitmaps. stb_image is not used, since it reads no RLE, and fills a
// truncated file out with zeros.
#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/errors.h"
#include "formats/images/decoding/picture.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int64_t kBmpFileHeaderBytes = 14;
constexpr int64_t kBmpCoreHeaderBytes = 12;  // The size of OS/2's first header, with 16-bit sides.
constexpr int64_t kBmpLongestHeaderBytes = 124;

enum BmpCompression : uint32_t { kBmpPlain, kBmpRle8, kBmpRle4, kBmpMasks, kBmpAlphaMasks = 6 };

struct BmpHeader {
  Shape shape;
  bool top_down = false;
  int bits = 0;
  uint32_t compression = kBmpPlain;
  int64_t pixels_offset = 0;
  std::optional<Palette> palette;
  // If there is no palette, these masks select a pixel's red, green, blue and alpha bits.
  std::array<uint32_t, 4> masks = {};

  bool is_rle() const { return compression == kBmpRle8 || compression == kBmpRle4; }
  int64_t row_bytes() const { return (int64_t{shape.width} * bits + 31) / 32 * 4; }
  Channels channels() const {
    return palette ? palette->channels() : Channels::Of(3, masks[3] != 0);
  }
};

bool IsKnownBmpKind(uint32_t compression, int bits) {
  if (compression == kBmpRle8) return bits == 8;
  if (compression == kBmpRle4) return bits == 4;
  if (compression == kBmpMasks || compression == kBmpAlphaMasks) return bits == 16 || bits == 32;
  return compression == kBmpPlain &&
         (bits == 24 || (bits <= 32 && std::has_single_bit<unsigned>(bits)));
}

// `stated` is the number of colours in the header, where 0 means all.
absl::StatusOr<Palette> ReadBmpPalette(const InputFile& file, const BmpHeader& header,
                                       int64_t header_bytes, int64_t stated) {
  const int64_t start = kBmpFileHeaderBytes + header_bytes;
  const int64_t entry_bytes = header_bytes == kBmpCoreHeaderBytes ? 3 : 4;
  const int64_t count = std::min({stated == 0 ? INT64_MAX : stated, int64_t{1} << header.bits,
                                  (header.pixels_offset - start) / entry_bytes});
  if (count < 1) return Invalid("the BMP has no palette");
  RETICLE_ASSIGN_OR_RETURN(const std::string entries, file.ReadUpTo(start, count * entry_bytes));
  std::vector<Palette::Colour> colours;
  for (size_t at = 0; at + entry_bytes <= entries.size(); at += entry_bytes) {
    const auto part = [&](int i) { return NumberAt<uint8_t>(entries, at + i); };
    colours.push_back({part(2), part(1), part(0)});
  }
  return Palette(std::move(colours), /*has_alpha=*/false, 1);
}

std::array<uint32_t, 4> BmpMasks(const std::string& start, const BmpHeader& header,
                                 int64_t header_bytes) {
  if (header.compression == kBmpPlain) {
    if (header.bits == 16) return {0x7C00, 0x3E0, 0x1F};
    return {0xFF0000, 0xFF00, 0xFF};
  }
  // The masks follow a header of 40 bytes, and are part of any longer header.
  const bool has_alpha = header_bytes >= 56 || header.compression == kBmpAlphaMasks;
  return {NumberAt<uint32_t>(start, 54), NumberAt<uint32_t>(start, 58),
          NumberAt<uint32_t>(start, 62), has_alpha ? NumberAt<uint32_t>(start, 66) : 0};
}

absl::StatusOr<BmpHeader> ReadBmpHeader(const InputFile& file) {
  constexpr int64_t kMostStartBytes = kBmpFileHeaderBytes + kBmpLongestHeaderBytes;
  RETICLE_ASSIGN_OR_RETURN(std::string start, file.ReadUpTo(0, kMostStartBytes));
  start.resize(kMostStartBytes);
  const int64_t header_bytes = NumberAt<uint32_t>(start, 14);
  BmpHeader header = {.pixels_offset = NumberAt<uint32_t>(start, 10)};
  if (header.pixels_offset > file.size()) return Invalid("the file is truncated");
  const bool is_core = header_bytes == kBmpCoreHeaderBytes;
  if ((!is_core && header_bytes < 16) ||
      header.pixels_offset < kBmpFileHeaderBytes + header_bytes) {
    return Invalid("the BMP header is damaged");
  }
  const int64_t width = is_core ? NumberAt<uint16_t>(start, 18) : NumberAt<int32_t>(start, 18);
  const int64_t height = is_core ? NumberAt<uint16_t>(start, 20) : NumberAt<int32_t>(start, 22);
  RETICLE_ASSIGN_OR_RETURN(header.shape, CheckedShape(std::abs(height), width));
  header.top_down = height < 0;
  header.bits = NumberAt<uint16_t>(start, is_core ? 24 : 28);
  if (header_bytes >= 20) header.compression = NumberAt<uint32_t>(start, 30);
  if (!IsKnownBmpKind(header.compression, header.bits)) {
    return Invalid("a BMP of ", header.bits, " bits with compression ", header.compression,
                   " is not read: convert it to PNG");
  }
  if (header.bits > 8) {
    header.masks = BmpMasks(start, header, header_bytes);
  } else {
    const int64_t stated = header_bytes >= 36 ? NumberAt<uint32_t>(start, 46) : 0;
    RETICLE_ASSIGN_OR_RETURN(header.palette, ReadBmpPalette(file, header, header_bytes, stated));
  }
  RETICLE_RETURN_IF_ERROR(
      header.is_rle()
          ? CheckCompression(file, header.shape.pixels(), kBestRatio)
          : file.CheckHolds(header.pixels_offset, header.shape.height, header.row_bytes()));
  return header;
}

// Decodes run-length encoded rows in turn. Pixels that the codes jump over get the index 0.
class RleRows {
 public:
  RleRows(std::string codes, int bits) : codes_(std::move(codes)), bits_(bits) {}

  absl::Status Next(std::span<uint16_t> row, bool is_last) {
    std::ranges::fill(row, 0);
    if (ended_) return absl::OkStatus();
    if (blank_rows_ > 0) {
      --blank_rows_;
      return absl::OkStatus();
    }
    // Writers may fill a row out to its padded length.
    const auto put = [&](const std::byte* packed, int64_t count, int period) {
      for (int64_t i = 0; i < count; ++i, ++column_) {
        if (column_ < std::ssize(row)) row[column_] = PackedSample(packed, i % period, bits_);
      }
    };
    while (!is_last || column_ < std::ssize(row)) {
      RETICLE_ASSIGN_OR_RETURN(const std::byte* code, Take(2));
      const int count = std::to_integer<int>(code[0]);
      const int escape = std::to_integer<int>(code[1]);
      if (count > 0) {
        put(code + 1, count, 8 / bits_);
      } else if (escape == kEndOfRow || escape == kEndOfImage) {
        ended_ = escape == kEndOfImage;
        column_ = 0;
        break;
      } else if (escape == kJump) {
        RETICLE_ASSIGN_OR_RETURN(const std::byte* jump, Take(2));
        column_ += std::to_integer<int>(jump[0]);
        if (jump[1] == std::byte{0}) continue;
        blank_rows_ = std::to_integer<int>(jump[1]) - 1;
        break;
      } else {
        RETICLE_ASSIGN_OR_RETURN(const std::byte* literal, Take((escape * bits_ + 15) / 16 * 2));
        put(literal, escape, escape);
      }
      if (column_ > std::ssize(row) + 7) return Invalid("the BMP is damaged: a row is too long");
    }
    return absl::OkStatus();
  }

 private:
  enum Escape { kEndOfRow, kEndOfImage, kJump };

  absl::StatusOr<const std::byte*> Take(size_t bytes) {
    if (bytes > codes_.size() - at_) return Invalid("the file is truncated");
    return reinterpret_cast<const std::byte*>(&codes_[std::exchange(at_, at_ + bytes)]);
  }

  const std::string codes_;
  const int bits_;
  size_t at_ = 0;
  int64_t column_ = 0;
  int blank_rows_ = 0;
  bool ended_ = false;
};

class BmpFile {
 public:
  BmpFile(InputFile file, BmpHeader header) : file_(std::move(file)), header_(std::move(header)) {}

  absl::Status Fill(FrameFiller& filler) {
    const auto [height, width] = header_.shape;
    std::optional<RleRows> rle;
    if (header_.is_rle()) {
      RETICLE_ASSIGN_OR_RETURN(std::string codes,
                               file_.ReadUpTo(header_.pixels_offset, file_.size()));
      rle.emplace(std::move(codes), header_.bits);
    }
    indices_.resize(width);
    for (int64_t stored = 0; stored < height; ++stored) {
      if (rle) RETICLE_RETURN_IF_ERROR(rle->Next(indices_, stored == height - 1));
      RETICLE_ASSIGN_OR_RETURN(const std::byte* pixels,
                               rle ? header_.palette->LookUp(indices_) : PlainRow(stored));
      const int64_t row = header_.top_down ? stored : height - 1 - stored;
      RETICLE_RETURN_IF_ERROR(filler.PutPixels(pixels, {row * width, width}));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<const std::byte*> PlainRow(int64_t stored) {
    const int64_t row_bytes = header_.row_bytes();
    const int64_t at_once = std::max<int64_t>((64 << 10) / row_bytes, 1);
    if (stored % at_once == 0) {
      rows_.resize(std::min(at_once, header_.shape.height - stored) * row_bytes);
      RETICLE_RETURN_IF_ERROR(file_.Read(header_.pixels_offset + stored * row_bytes, rows_));
    }
    const std::byte* row = &rows_[stored % at_once * row_bytes];
    if (!header_.palette) return Unmask(row);
    for (int64_t i = 0; i < std::ssize(indices_); ++i) {
      indices_[i] = PackedSample(row, i, header_.bits);
    }
    return header_.palette->LookUp(indices_);
  }

  // Extracts each channel of a row by its bit mask, and scales it to 8 bits.
  const std::byte* Unmask(const std::byte* row) {
    const int count = header_.channels().count;
    const int bytes = header_.bits / 8;
    pixels_.resize(int64_t{header_.shape.width} * count);
    for (int channel = 0; channel < count; ++channel) {
      const uint64_t mask = header_.masks[channel];
      const int shift = mask == 0 ? 0 : std::countr_zero(mask);
      const uint64_t top = std::max<uint64_t>(mask >> shift, 1);
      for (int64_t i = 0; i < header_.shape.width; ++i) {
        uint64_t pixel = 0;
        for (int k = 0; k < bytes; ++k)
          pixel |= std::to_integer<uint64_t>(row[i * bytes + k]) << 8 * k;
        const uint64_t value = (pixel & mask) >> shift;
        pixels_[i * count + channel] =
            static_cast<std::byte>(top == 255 ? value : (value * 255 + top / 2) / top);
      }
    }
    return pixels_.data();
  }

  const InputFile file_;
  BmpHeader header_;
  std::vector<std::byte> rows_;
  std::vector<uint16_t> indices_;
  std::vector<std::byte> pixels_;
};

}  // namespace

DecoderOr OpenBmp(InputFile&& file, const ImageRequest& request) {
  RETICLE_ASSIGN_OR_RETURN(BmpHeader header, ReadBmpHeader(file));
  Picture picture = {.shape = header.shape, .channels = header.channels()};
  picture.fill = std::bind_front(&BmpFile::Fill,
                                 std::make_shared<BmpFile>(std::move(file), std::move(header)));
  return DecodePicture(std::move(picture), request);
}

}  // namespace reticle::formats
