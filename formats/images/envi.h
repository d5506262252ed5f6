// ENVI: a header in text, and raw pixels in a file beside it. A user may name either.
#ifndef RETICLE_FORMATS_IMAGES_ENVI_H_
#define RETICLE_FORMATS_IMAGES_ENVI_H_

#include <filesystem>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace reticle::formats {

// By the start of a file.
bool IsEnviHeader(absl::string_view start);

// Whether the pixels' file usually has this suffix, which is in lower case and may be empty.
bool IsEnviDataSuffix(const std::string& suffix);

// For cube.img, cube.img.hdr or cube.hdr.
std::optional<std::filesystem::path> EnviHeaderBeside(const std::filesystem::path& data);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_ENVI_H_
