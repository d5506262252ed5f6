// Helps the commands to word their errors, warnings and last lines.
#ifndef RETICLE_CLI_COMMANDS_MESSAGES_H_
#define RETICLE_CLI_COMMANDS_MESSAGES_H_

#include <chrono>
#include <cstdint>
#include <iostream>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "cli/service.h"
#include "formats/errors.h"
#include "formats/images/image_stack.h"
#include "formats/output/contact_sheet.h"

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

// Gives the scale of a contact sheet, if the output is one.
inline void ShowGreyScale(const std::optional<formats::GreyScale>& scale) {
  if (!scale) return;
  std::cerr << absl::StrFormat("reticle: black is %.8g and white is %.8g, in every frame\n",
                               scale->black, scale->white);
}

// Writes a command's last line: what it has made, how long that took, and where it ran.
inline void ShowDone(absl::string_view made, std::chrono::steady_clock::time_point started,
                     const Session& session) {
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
  std::cerr << absl::StrFormat("reticle: %s, %.2f s, %s\n", made, taken.count(),
                               DescribeLocation(session.status()));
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
