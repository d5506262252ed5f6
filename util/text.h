// Formats text for messages and logs, and reads small files.
#ifndef RETICLE_UTIL_TEXT_H_
#define RETICLE_UTIL_TEXT_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace reticle {

// Some editors begin a UTF-8 file with this.
inline constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Quotes someone else's text, so that it cannot end a line of a log or steer a terminal.
std::string Quoted(absl::string_view text);

// Formats a size, as in "1.5 GiB".
std::string ByteSize(int64_t bytes);

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

}  // namespace reticle

#endif  // RETICLE_UTIL_TEXT_H_
