#include <png.h>

#include <csetjmp>
#include <cstring>
#include <string>
#include <vector>

#include "formats/decoder.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// One pass of libpng over a file.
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

// The pixels that one pass covers. An interlaced image has seven.
struct Pass {
  int top = 0;
  int left = 0;
  int row_step = 1;
  int column_step = 1;
};

std::vector<Pass> Passes(bool interlaced) {
  if (!interlaced) return {Pass{}};
  std::vector<Pass> passes;
  for (int i = 0; i < PNG_INTERLACE_ADAM7_PASSES; ++i) {
    passes.push_back({PNG_PASS_START_ROW(i), PNG_PASS_START_COL(i), PNG_PASS_ROW_OFFSET(i),
                      PNG_PASS_COL_OFFSET(i)});
  }
  return passes;
}

class PngDecoder final : public Decoder {
 public:
  PngDecoder(Layout layout, InputFile file) : Decoder(std::move(layout)), file_(std::move(file)) {}

  absl::Status Read(int64_t /*frame*/, std::span<std::byte> values) override {
    PngReader reader(file_);
    RETICLE_RETURN_IF_ERROR(reader.ReadHeader());
    png_structp png = reader.png();
    png_infop info = reader.info();
    RETICLE_RETURN_IF_ERROR(reader.Try([&] {
      png_set_packing(png);
      png_set_swap(png);
      png_set_strip_alpha(png);
      png_read_update_info(png, info);
    }));
    const Shape shape = layout().shape;
    const int pixel_bytes = png_get_channels(png, info) * layout().type.bytes;
    std::vector<png_byte> row(png_get_rowbytes(png, info));
    if (std::ssize(row) != shape.width * pixel_bytes) return Invalid("the file has changed");

    png_colorp colours = nullptr;
    int colour_count = 0;
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
      png_get_PLTE(png, info, &colours, &colour_count);
    }
    const std::span<const png_color> palette(colours, colour_count);

    for (const Pass pass : Passes(png_get_interlace_type(png, info) != PNG_INTERLACE_NONE)) {
      if (pass.left >= shape.width) continue;
      for (int64_t r = pass.top; r < shape.height; r += pass.row_step) {
        RETICLE_RETURN_IF_ERROR(reader.Try([&] { png_read_row(png, row.data(), nullptr); }));
        const png_byte* pixel = row.data();
        for (int64_t c = pass.left; c < shape.width; c += pass.column_step, pixel += pixel_bytes) {
          RETICLE_RETURN_IF_ERROR(StoreGrey({pixel, pixel + pixel_bytes}, palette,
                                            &values[(r * shape.width + c) * layout().type.bytes]));
        }
      }
    }
    return reader.Try([&] { png_read_end(png, nullptr); });
  }

 private:
  absl::Status StoreGrey(std::span<const png_byte> pixel, std::span<const png_color> palette,
                         std::byte* grey) const {
    if (!palette.empty()) {
      if (pixel[0] >= palette.size()) return Invalid("a pixel is not in the palette");
      const png_color colour = palette[pixel[0]];
      *grey = std::byte{colour.red};
      return colour.red == colour.green && colour.red == colour.blue ? absl::OkStatus()
                                                                     : ColourError();
    }
    const size_t bytes = layout().type.bytes;
    for (size_t i = bytes; i < pixel.size(); ++i) {
      if (pixel[i] != pixel[i - bytes]) return ColourError();
    }
    std::memcpy(grey, pixel.data(), bytes);
    return absl::OkStatus();
  }

  InputFile file_;
};

// libpng would find a truncation only while decoding, and would give one frame of an animation.
absl::Status CheckChunks(const InputFile& file) {
  for (int64_t offset = 8;;) {
    RETICLE_ASSIGN_OR_RETURN(const std::string chunk, file.ReadUpTo(offset, 12));
    if (chunk.size() < 12) return Invalid("the file is truncated");
    const std::string name = chunk.substr(4, 4);
    if (name == "IEND") return absl::OkStatus();
    if (name == "fdAT") return Invalid("the PNG is animated: save the stack as TIFF or .npy");
    offset += int64_t{12} + png_get_uint_32(reinterpret_cast<png_const_bytep>(chunk.data()));
  }
}

absl::StatusOr<Layout> ReadLayout(const InputFile& file) {
  PngReader reader(file);
  RETICLE_RETURN_IF_ERROR(reader.ReadHeader());
  png_structp png = reader.png();
  png_infop info = reader.info();
  RETICLE_ASSIGN_OR_RETURN(const Shape shape, CheckedShape(png_get_image_height(png, info),
                                                           png_get_image_width(png, info)));
  RETICLE_RETURN_IF_ERROR(
      CheckCompression(file, shape.height * png_get_rowbytes(png, info), kBestDeflateRatio));
  RETICLE_RETURN_IF_ERROR(CheckChunks(file));
  const int bits =
      png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE ? 8 : png_get_bit_depth(png, info);
  return Layout{.shape = shape,
                .type = {StoredType::kUnsigned, bits == 16 ? 2 : 1},
                .type_name = TypeName(StoredType::kUnsigned, bits),
                .full_scale = static_cast<double>((1 << bits) - 1)};
}

}  // namespace

DecoderOr OpenPng(InputFile file) {
  RETICLE_ASSIGN_OR_RETURN(Layout layout, ReadLayout(file));
  return std::make_unique<PngDecoder>(std::move(layout), std::move(file));
}

}  // namespace reticle::formats
