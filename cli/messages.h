// Parts of what the commands say on standard error.
#ifndef RETICLE_CLI_MESSAGES_H_
#define RETICLE_CLI_MESSAGES_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "formats/errors.h"

namespace reticle::cli {

inline absl::Status InFrame(int64_t frame, const absl::Status& status) {
  return status.ok() ? status : formats::Within(absl::StrCat("frame ", frame), status);
}

inline absl::Status AtLine(absl::string_view table, int64_t line, const absl::Status& status) {
  return status.ok() ? status : formats::Within(absl::StrCat(table, ", line ", line), status);
}

// Such as "1 frame" or "2 frames".
inline std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace reticle::cli

#endif  // RETICLE_CLI_MESSAGES_H_
