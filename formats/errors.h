// Builds error messages. The code that finds a fault gives the cause, and the entry points add the
// file's name.
#ifndef RETICLE_FORMATS_ERRORS_H_
#define RETICLE_FORMATS_ERRORS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace reticle::formats {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status InvalidLine(int64_t line, const Parts&... parts) {
  return Invalid("line ", line, ": ", parts...);
}

inline absl::Status Within(absl::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> Within(absl::string_view place, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Within(place, result.status());
}

// This hint ends any error about what a file says of its values, such as their scale.
inline constexpr char kRawHint[] = "; for the stored numbers, add :raw=yes to the name";

// This hint ends the error for a sparse matrix that can be read only if its images' shape is given.
inline constexpr char kFlatImagesHint[] = "; if each row is an image, add :shape=HxW to the name";

// Quotes text from a file, shortened and escaped so that it is safe for a terminal.
inline std::string Excerpt(absl::string_view text) {
  constexpr size_t kLongestExcerpt = 40;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLongestExcerpt)),
                      text.size() > kLongestExcerpt ? "...\"" : "\"");
}

// Returns a phrase such as "1 frame" or "2 frames".
inline std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

// Escapes a name from a file or a folder, if that is needed to make it safe for a terminal.
inline std::string Printable(absl::string_view name) {
  const bool safe = std::ranges::none_of(name, absl::ascii_iscntrl);
  return safe ? std::string(name) : absl::Utf8SafeCHexEscape(name);
}

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_ERRORS_H_
