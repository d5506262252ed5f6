// Reads PNG files through libpng, with their values as they are stored.
#include <png.h>

#include <csetjmp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/errors.h"
#include "formats/images/decoding/picture.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Makes one pass of libpng over a file.
class PngReader {
 public:
  explicit PngReader(const InputFile& file)
      : file_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError, OnWarning)),
        info_(png_create_info_struct(png_)) {}
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  png_structp png() const { return png_; }
  png_infop info() const { return info_; }

  // libpng leaves `call` by longjmp on an error, so `call` must own nothing.
  template <typename Call>
  absl::Status Try(const Call& call) {
    if (setjmp(png_jmpbuf(png_)) != 0) return failure_;
    call();
    return absl::OkStatus();
  }

  absl::Status ReadHeader() {
    if (info_ == nullptr) return absl::ResourceExhaustedError("libpng could not start");
    return Try([&] {
      png_set_read_fn(png_, this, OnRead);
      // CheckedShape refuses a huge image, with a clearer message than libpng's.
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Skips text and colour profiles, which could be large.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
  }

 private:
  static void OnWarning(png_structp /*png*/, png_const_charp /*message*/) {}

  static void OnError(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))
        ->failure_.Update(Invalid("the PNG is damaged: ", message));
    png_longjmp(png, 1);
  }

  static void OnRead(png_structp png, png_bytep bytes, size_t size) {
    auto& self = *static_cast<PngReader*>(png_get_io_ptr(png));
    self.failure_ = self.file_.Read(self.offset_, std::as_writable_bytes(std::span(bytes, size)));
    self.offset_ += size;
    if (!self.failure_.ok()) png_longjmp(png, 1);
  }

  const InputFile& file_;
  int64_t offset_ = 0;
  absl::Status failure_;
  png_structp png_;
  png_infop info_;
};

// Turns rows as libpng gives them into pixels. It looks up the palette, and the one colour that
// tRNS may make transparent. libpng would do both, but would also rescale values of under 8 bits.
class PngPixels {
 public:
  // `reader` must have read the header.
  explicit PngPixels(const PngReader& reader) {
    png_structp png = reader.png();
    png_infop info = reader.info();
    const int type = png_get_color_type(png, info);
    png_bytep alphas = nullptr;
    int alpha_count = 0;
    png_color_16p clear = nullptr;
    const bool has_clear = png_get_tRNS(png, info, &alphas, &alpha_count, &clear) != 0;
    if (type == PNG_COLOR_TYPE_PALETTE) {
      png_colorp entries = nullptr;
      int count = 0;
      png_get_PLTE(png, info, &entries, &count);
      std::vector<Palette::Colour> colours;
      for (int i = 0; i < count; ++i) {
        colours.push_back({entries[i].red, entries[i].green, entries[i].blue,
                           static_cast<uint16_t>(i < alpha_count ? alphas[i] : 255)});
      }
      channels_ = palette_.emplace(std::move(colours), has_clear, 1).channels();
      return;
    }
    bits_ = png_get_bit_depth(png, info);
    const int colours = (type & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1;
    const bool has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
    channels_ = Channels::Of(colours, has_alpha || has_clear);
    if (has_alpha || !has_clear) return;
    const uint16_t values[] = {colours == 1 ? clear->gray : clear->red, clear->green, clear->blue};
    for (const uint16_t value : std::span(values).first(colours)) Append(value, clear_);
  }

  int bits() const { return bits_; }
  const Channels& channels() const { return channels_; }

  // Returns the row's pixels, which last until the next call.
  absl::StatusOr<const std::byte*> Of(const png_byte* row, int64_t count) {
    if (palette_) {
      indices_.assign(row, row + count);
      return palette_->LookUp(indices_);
    }
    if (clear_.empty()) return reinterpret_cast<const std::byte*>(row);
    with_alpha_.clear();
    for (int64_t i = 0; i < count; ++i, row += clear_.size()) {
      with_alpha_.insert(with_alpha_.end(), row, row + clear_.size());
      Append(std::equal(clear_.begin(), clear_.end(), row) ? 0 : (1 << bits_) - 1, with_alpha_);
    }
    return reinterpret_cast<const std::byte*>(with_alpha_.data());
  }

 private:
  void Append(int value, std::vector<png_byte>& bytes) const {
    bytes.push_back(value % 256);
    if (bits_ == 16) bytes.push_back(value / 256);
  }

  int bits_ = 8;
  Channels channels_;
  std::optional<Palette> palette_;
  std::vector<uint16_t> indices_;
  std::vector<png_byte> clear_;  // The bytes of the transparent colour, if there is one.
  std::vector<png_byte> with_alpha_;
};

absl::Status FillFromPng(const InputFile& file, const Picture& picture, FrameFiller& filler) {
  PngReader reader(file);
  RETICLE_RETURN_IF_ERROR(reader.ReadHeader());
  png_structp png = reader.png();
  png_infop info = reader.info();
  PngPixels pixels(reader);
  const Shape shape = picture.shape;
  if (std::cmp_not_equal(png_get_image_width(png, info), shape.width) ||
      pixels.bits() != picture.bits || pixels.channels().count != picture.channels.count) {
    return Invalid("the file has changed");
  }
  RETICLE_RETURN_IF_ERROR(reader.Try([&] {
    png_set_packing(png);
    png_set_swap(png);
    png_read_update_info(png, info);
  }));
  std::vector<png_byte> row(png_get_rowbytes(png, info));
  // An interlaced image comes in seven passes, each of which covers a sparse grid of pixels.
  const bool interlaced = png_get_interlace_type(png, info) != PNG_INTERLACE_NONE;
  for (int pass = 0; pass < (interlaced ? PNG_INTERLACE_ADAM7_PASSES : 1); ++pass) {
    const int left = PNG_PASS_START_COL(pass);
    const int row_step = interlaced ? PNG_PASS_ROW_OFFSET(pass) : 1;
    const int column_step = interlaced ? PNG_PASS_COL_OFFSET(pass) : 1;
    if (left >= shape.width) continue;
    const int64_t count = (shape.width - left - 1) / column_step + 1;
    for (int64_t r = PNG_PASS_START_ROW(pass); r < shape.height; r += row_step) {
      RETICLE_RETURN_IF_ERROR(reader.Try([&] { png_read_row(png, row.data(), nullptr); }));
      RETICLE_ASSIGN_OR_RETURN(const std::byte* values, pixels.Of(row.data(), count));
      RETICLE_RETURN_IF_ERROR(
          filler.PutPixels(values, {r * shape.width + left, count, column_step}));
    }
  }
  return reader.Try([&] { png_read_end(png, nullptr); });
}

// Refuses a truncated file, which libpng would find only while decoding, and an animation, of which
// it would give one frame. Returns the Exif orientation.
absl::StatusOr<int> WalkChunks(const InputFile& file) {
  int orientation = 1;
  for (int64_t offset = 8;;) {
    RETICLE_ASSIGN_OR_RETURN(const std::string chunk, file.ReadUpTo(offset, 12));
    if (chunk.size() < 12) return Invalid("the file is truncated");
    const std::string name = chunk.substr(4, 4);
    if (name == "IEND") return orientation;
    if (name == "fdAT") return Invalid("the PNG is animated: save the stack as TIFF or .npy");
    const int64_t length = NumberAt<uint32_t>(chunk, 0, /*big_endian=*/true);
    if (name == "eXIf") {
      RETICLE_ASSIGN_OR_RETURN(const std::string exif, file.ReadUpTo(offset + 8, length));
      orientation = ExifOrientation(exif);
    }
    offset += 12 + length;
  }
}

absl::StatusOr<Picture> DescribePng(const InputFile& file) {
  PngReader reader(file);
  RETICLE_RETURN_IF_ERROR(reader.ReadHeader());
  png_structp png = reader.png();
  png_infop info = reader.info();
  RETICLE_ASSIGN_OR_RETURN(const Shape shape, CheckedShape(png_get_image_height(png, info),
                                                           png_get_image_width(png, info)));
  RETICLE_RETURN_IF_ERROR(
      CheckCompression(file, shape.height * png_get_rowbytes(png, info), kBestDeflateRatio));
  RETICLE_ASSIGN_OR_RETURN(const int orientation, WalkChunks(file));
  const PngPixels pixels(reader);
  return Picture{shape, pixels.bits(), pixels.channels(), nullptr, orientation};
}

}  // namespace

DecoderOr OpenPng(InputFile&& file, const ImageRequest& request) {
  RETICLE_ASSIGN_OR_RETURN(Picture picture, DescribePng(file));
  picture.fill = [file = std::make_shared<InputFile>(std::move(file)),
                  picture](FrameFiller& filler) { return FillFromPng(*file, picture, filler); };
  return DecodePicture(std::move(picture), request);
}

}  // namespace reticle::formats
