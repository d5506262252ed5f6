#include "formats/output/png_encoder.h"

#include <png.h>

#include "absl/strings/str_cat.h"

namespace reticle::formats {

absl::StatusOr<std::string> EncodePng(Shape shape, std::span<const uint8_t> pixels,
                                      std::span<const Rgb> palette) {
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = static_cast<png_uint_32>(shape.width),
                     .height = static_cast<png_uint_32>(shape.height),
                     .format = palette.empty() ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB_COLORMAP,
                     .colormap_entries = static_cast<png_uint_32>(palette.size())};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, pixels.data(), 0, palette.data()) ==
      0) {
    return absl::InternalError(absl::StrCat("cannot encode a PNG: ", image.message));
  }
  png.resize(size);
  return png;
}

}  // namespace reticle::formats
