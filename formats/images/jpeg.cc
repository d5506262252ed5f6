// Reads 8-bit JPEG files, in grey or RGB, through libjpeg.
// clang-format off: jpeglib.h needs FILE and size_t first.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <csetjmp>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "formats/errors.h"
#include "formats/images/decoding/picture.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Makes one pass of libjpeg over a file's bytes, which must outlive the reader.
class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = OnJpegError;
    errors_.emit_message = OnJpegMessage;
  }
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  absl::StatusOr<Picture> ReadHeader(const std::string& bytes) {
    RETICLE_RETURN_IF_ERROR(Try([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
    }));
    if (jpeg_.data_precision != 8 ||
        (jpeg_.out_color_space != JCS_GRAYSCALE && jpeg_.out_color_space != JCS_RGB)) {
      return Invalid("only 8-bit JPEG in grey or RGB colour is read: convert it to PNG");
    }
    RETICLE_ASSIGN_OR_RETURN(const Shape shape,
                             CheckedShape(jpeg_.image_height, jpeg_.image_width));
    Picture picture{.shape = shape, .channels = Channels::Of(jpeg_.num_components, false)};
    for (auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      absl::string_view exif(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (absl::ConsumePrefix(&exif, {"Exif\0\0", 6})) picture.orientation = ExifOrientation(exif);
    }
    return picture;
  }

  // Call ReadHeader first.
  absl::Status Fill(FrameFiller& filler) {
    RETICLE_RETURN_IF_ERROR(Try([&] { jpeg_start_decompress(&jpeg_); }));
    const int64_t width = jpeg_.output_width;
    std::vector<JSAMPLE> row(width * jpeg_.output_components);
    JSAMPROW start = row.data();
    for (int64_t r = 0; r < jpeg_.output_height; ++r) {
      RETICLE_RETURN_IF_ERROR(Try([&] { jpeg_read_scanlines(&jpeg_, &start, 1); }));
      RETICLE_RETURN_IF_ERROR(
          filler.PutPixels(reinterpret_cast<const std::byte*>(start), {r * width, width}));
    }
    return absl::OkStatus();
  }

 private:
  // libjpeg leaves `call` by longjmp on an error, so `call` must own nothing.
  template <typename Call>
  absl::Status Try(const Call& call) {
    if (setjmp(jump_) != 0) return Invalid("the JPEG is truncated or damaged: ", message_.data());
    call();
    return absl::OkStatus();
  }

  static void OnJpegError(j_common_ptr jpeg) {
    auto& self = *static_cast<JpegReader*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, self.message_.data());
    std::longjmp(self.jump_, 1);
  }

  // libjpeg only warns when it makes up pixels, so warnings are errors, except three harmless ones.
  static void OnJpegMessage(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_NOT_SEQUENTIAL) {
      OnJpegError(jpeg);
    }
  }

  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  std::jmp_buf jump_ = {};
  std::array<char, JMSG_LENGTH_MAX> message_ = {};
};

}  // namespace

DecoderOr OpenJpeg(InputFile&& file, const ImageRequest& request) {
  RETICLE_ASSIGN_OR_RETURN(std::string bytes, file.ReadUpTo(0, file.size()));
  RETICLE_ASSIGN_OR_RETURN(Picture picture, JpegReader().ReadHeader(bytes));
  // Each block of 8 x 8 pixels takes at least one bit.
  RETICLE_RETURN_IF_ERROR(CheckCompression(file, picture.shape.pixels(), 64 * 8));
  if (request.is_mask) {
    request.warn(WarningKind::kLossyMask,
                 "JPEG is lossy, so the mask's edges ring, and what should be opaque may leak; "
                 "save it from its source as PNG");
  }
  picture.fill = [bytes = std::move(bytes)](FrameFiller& filler) {
    JpegReader reader;
    RETICLE_RETURN_IF_ERROR(reader.ReadHeader(bytes).status());
    return reader.Fill(filler);
  };
  return DecodePicture(std::move(picture), request);
}

}  // namespace reticle::formats
