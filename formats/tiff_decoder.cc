#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "absl/strings/match.h"
#include "formats/decoder.h"
#include "formats/errors.h"
#include "formats/tiff_handle.h"
#include "formats/tiff_page.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

absl::Status Damaged(const TiffHandle& tiff) {
  return Invalid("the TIFF is truncated or damaged", tiff.error().empty() ? "" : ": ",
                 absl::CHexEscape(tiff.error()));
}

// libtiff leaves whole bytes in this machine's order, and other widths packed high bit first.
uint64_t LoadSample(const std::byte* row, int64_t index, int bits) {
  uint64_t sample = 0;
  if (bits % 8 == 0) {
    std::memcpy(&sample, row + index * (bits / 8), bits / 8);
    return sample;
  }
  const int64_t end = (index + 1) * bits;
  for (int64_t at = index * bits / 8; at * 8 < end; ++at) {
    sample = sample << 8 | std::to_integer<uint64_t>(row[at]);
  }
  return (sample >> (-end & 7)) & ((uint64_t{1} << bits) - 1);
}

// Turns a row of a block into values. Those of a later plane are only compared with the first's.
absl::Status UnpackRow(const TiffPage& page, const std::byte* row, bool later_plane,
                       std::span<std::byte> values) {
  const int bytes = page.layout.type.bytes;
  if (page.bits == 8 * bytes && page.interleaved == 1 && page.palette.empty() && !later_plane) {
    std::memcpy(values.data(), row, values.size());
    return absl::OkStatus();
  }
  const int channels = page.planar ? 1 : page.channels;
  const uint64_t top_bit = uint64_t{1} << (page.bits - 1);
  for (int64_t i = 0; i < std::ssize(values) / bytes; ++i) {
    uint64_t value = LoadSample(row, i * page.interleaved, page.bits);
    for (int channel = 1; channel < channels; ++channel) {
      if (LoadSample(row, i * page.interleaved + channel, page.bits) != value) return ColourError();
    }
    if (!page.palette.empty()) {
      if (page.palette[value] == TiffPage::kColoured) return ColourError();
      value = page.palette[value];
    }
    if (page.layout.type.kind == StoredType::kSigned) value = (value ^ top_bit) - top_bit;
    if (later_plane && std::memcmp(&values[i * bytes], &value, bytes) != 0) return ColourError();
    std::memcpy(&values[i * bytes], &value, bytes);
  }
  return absl::OkStatus();
}

absl::Status CheckAlike(const Layout& page, const Layout& first) {
  if (page.shape == first.shape && page.type_name == first.type_name) return absl::OkStatus();
  return Invalid("it is ", ToString(page.shape), " ", page.type_name, " where the first is ",
                 ToString(first.shape), " ", first.type_name,
                 ": a stack's pages must be alike, so split the file (tiffsplit)");
}

class TiffDecoder final : public Decoder {
 public:
  TiffDecoder(Layout layout, InputFile file, std::unique_ptr<TiffHandle> tiff,
              std::vector<uint64_t> pages)
      : Decoder(std::move(layout)),
        file_(std::move(file)),
        tiff_(std::move(tiff)),
        pages_(std::move(pages)) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    tiff_->ClearError();
    // By offset, since finding a page by number walks the file from its start.
    if (TIFFSetSubDirectory(tiff_->get(), pages_[frame]) == 0) return Damaged(*tiff_);
    RETICLE_ASSIGN_OR_RETURN(const TiffPage page, PreparePage(tiff_->get(), file_));
    RETICLE_RETURN_IF_ERROR(CheckAlike(page.layout, layout()));
    const Shape shape = layout().shape;
    for (int plane = 0; plane < (page.planar ? page.channels : 1); ++plane) {
      for (int32_t top = 0; top < shape.height; top += page.block.height) {
        for (int32_t left = 0; left < shape.width; left += page.block.width) {
          const Rect rect = {top, left, std::min(page.block.height, shape.height - top),
                             std::min(page.block.width, shape.width - left)};
          RETICLE_RETURN_IF_ERROR(ReadBlock(page, plane, rect, values));
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadBlock(const TiffPage& page, int plane, Rect rect, std::span<std::byte> values) {
    TIFF* tiff = tiff_->get();
    const tmsize_t size = page.block_row_bytes * (page.tiled ? page.block.height : rect.height);
    block_.resize(size);
    tiff_->ClearError();
    const tmsize_t got =
        page.tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, rect.left, rect.top, 0, plane),
                                         block_.data(), size)
                   : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, rect.top, plane),
                                          block_.data(), size);
    if (got != size || !tiff_->error().empty()) return Damaged(*tiff_);
    const int64_t bytes = layout().type.bytes;
    for (int64_t r = 0; r < rect.height; ++r) {
      const int64_t first = (rect.top + r) * layout().shape.width + rect.left;
      RETICLE_RETURN_IF_ERROR(UnpackRow(page, &block_[r * page.block_row_bytes], plane > 0,
                                        values.subspan(first * bytes, rect.width * bytes)));
    }
    return absl::OkStatus();
  }

  InputFile file_;
  std::unique_ptr<TiffHandle> tiff_;
  std::vector<uint64_t> pages_;  // The offset of each frame's directory.
  std::vector<std::byte> block_;
};

// Past 4 GiB ImageJ writes one page, and only its description tells of the others.
int64_t ImageJFrames(TIFF* tiff) {
  constexpr absl::string_view kKey = "\nimages=";
  const char* description = nullptr;
  TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
  const absl::string_view text = absl::NullSafeStringView(description);
  if (!absl::StartsWith(text, "ImageJ=") || !absl::StrContains(text, kKey)) return 0;
  return std::strtoll(description + text.find(kKey) + kKey.size(), nullptr, 10);
}

}  // namespace

DecoderOr OpenTiff(InputFile file) {
  // Unmapped ("m"), so that a long stack does not fill the resident set.
  auto tiff = std::make_unique<TiffHandle>(file.descriptor().Duplicate(), "rm");
  if (tiff->get() == nullptr) return Damaged(*tiff);
  const int64_t described = ImageJFrames(tiff->get());

  Layout layout;
  std::vector<uint64_t> pages;
  for (int64_t number = 0;; ++number) {
    if (!IsAuxiliaryPage(tiff->get())) {
      const std::string place = absl::StrCat("page ", number);
      RETICLE_ASSIGN_OR_RETURN(const TiffPage page, Within(place, PreparePage(tiff->get(), file)));
      if (pages.empty()) layout = page.layout;
      RETICLE_RETURN_IF_ERROR(Within(place, CheckAlike(page.layout, layout)));
      pages.push_back(TIFFCurrentDirOffset(tiff->get()));
    }
    if (TIFFLastDirectory(tiff->get()) != 0) break;
    tiff->ClearError();
    if (TIFFReadDirectory(tiff->get()) == 0) return Damaged(*tiff);
  }
  if (pages.empty()) return Invalid("the TIFF holds only thumbnails");
  layout.frames = std::ssize(pages);
  if (layout.frames == 1 && described > 1) {
    return Invalid("this ImageJ stack of ", described,
                   " frames has one TIFF page: save it as BigTIFF or .npy");
  }
  return std::make_unique<TiffDecoder>(std::move(layout), std::move(file), std::move(tiff),
                                       std::move(pages));
}

}  // namespace reticle::formats
