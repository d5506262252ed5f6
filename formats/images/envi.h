// Recognises ENVI images, which are a text header and a file of raw pixels. A user may name either.
#ifndef RETICLE_FORMATS_IMAGES_ENVI_H_
#define RETICLE_FORMATS_IMAGES_ENVI_H_

#include <filesystem>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace reticle::formats {

// Whether a file that begins with `start` is an ENVI header.
bool IsEnviHeader(absl::string_view start);

// Whether the pixels' file usually has this suffix, which is in lower case and may be empty.
bool IsEnviDataSuffix(const std::string& suffix);

// Finds the header of a file of pixels. That of cube.img is cube.img.hdr or cube.hdr.
std::optional<std::filesystem::path> EnviHeaderBeside(const std::filesystem::path& data);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_ENVI_H_
