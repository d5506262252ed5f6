// Helps the commands to word their errors and warnings.
#ifndef RETICLE_CLI_COMMANDS_MESSAGES_H_
#define RETICLE_CLI_COMMANDS_MESSAGES_H_

#include <cstdint>
#include <iostream>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "formats/errors.h"
#include "formats/images/image_stack.h"

namespace reticle::cli {

inline absl::Status InFrame(int64_t frame, const absl::Status& status) {
  return status.ok() ? status : formats::Within(absl::StrCat("frame ", frame), status);
}

inline absl::Status AtLine(absl::string_view table, int64_t line, const absl::Status& status) {
  return status.ok() ? status : formats::Within(absl::StrCat(table, ", line ", line), status);
}

using formats::Counted;

inline void ShowWarning(const std::string& text) {
  std::cerr << absl::StrCat("reticle: warning: ", text, "\n");
}

// Returns options for the images of one flag, which show each kind of warning once.
inline formats::OpenOptions OpenOptionsFor(
    formats::ImageRole role, formats::FileOrder order = formats::FileOrder::kUnspecified) {
  return {role, std::make_shared<formats::Warnings>(ShowWarning), order};
}

// Returns what messages call the images of one flag.
inline std::string NameOfAll(std::span<const std::string> names) {
  if (names.size() == 1) return names.front();
  return absl::StrCat(names.front(), " and ", names.size() - 1, " more");
}

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_MESSAGES_H_
