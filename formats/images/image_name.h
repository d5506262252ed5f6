// FILE[:NAME][:KEY=VALUE]..., by which a user names images. docs/files.md has the keys.
#ifndef RETICLE_FORMATS_IMAGES_IMAGE_NAME_H_
#define RETICLE_FORMATS_IMAGES_IMAGE_NAME_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/stored_type.h"
#include "reticle/geometry.h"

namespace reticle::formats {

struct ChannelChoice {
  enum Kind { kOne, kAlpha, kAll };

  Kind kind = kOne;
  int64_t index = 0;  // For kOne.
};

struct ImageName {
  std::string typed;  // What messages call it.
  std::filesystem::path path;
  std::string array;  // An array, where the file holds several. Empty if none is named.

  // The keys. Each is empty unless it was given.
  std::optional<ChannelChoice> channel;
  std::string axes;  // One y, one x, at most one c, and any number of f.
  std::optional<Shape> shape;
  std::optional<StoredType> type;
  std::optional<int64_t> skip;
  std::optional<bool> big_endian;
  std::optional<double> max;
  std::optional<bool> invert;
  std::optional<bool> labels;
  std::optional<bool> header;
  std::optional<bool> raw;

  // Whether the stored numbers are wanted, whatever the file says of them.
  bool is_raw() const { return raw.value_or(false); }
};

// The longest start of `typed` that exists and ends at a colon or at the end. If there is none, all
// of it.
std::filesystem::path PathIn(const std::string& typed);

// The file need not exist.
absl::StatusOr<ImageName> ParseImageName(const std::string& typed);

// For text that has an equals sign but is no key.
absl::Status UnknownKey(absl::string_view text);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_IMAGE_NAME_H_
