// Parses FILE[:NAME][:KEY=VALUE]..., by which a user names images. docs/files.md lists the keys.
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
  int64_t index = 0;  // Used only with kOne.
};

// The order of the pixels of an image that has been flattened.
enum class FlatOrder { kByRow, kByColumn };

struct ImageName {
  std::string typed;  // The whole name as the user typed it, for messages.
  std::filesystem::path path;
  std::string array;  // The NAME, which selects one of a file's arrays, or empty.

  // The remaining fields are the keys. Each is empty unless it was given.
  std::optional<ChannelChoice> channel;
  std::string axes;  // One y, one x, at most one c, and any number of f.
  std::optional<Shape> shape;
  std::optional<FlatOrder> pixels;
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

// Returns the longest prefix of `typed` that exists as a path and ends at a colon or at the end. If
// there is none, it returns all of `typed`.
std::filesystem::path PathIn(const std::string& typed);

// The file need not exist.
absl::StatusOr<ImageName> ParseImageName(const std::string& typed);

// Returns the error for text that has an equals sign but is not a known key.
absl::Status UnknownKey(absl::string_view text);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_IMAGE_NAME_H_
