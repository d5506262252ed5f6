#include "formats/text_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "absl/strings/match.h"
#include "formats/errors.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::formats {

absl::StatusOr<TextFile> TextFile::Open(const std::filesystem::path& path) {
  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor.valid()) return absl::ErrnoToStatus(errno, "cannot open");
  return TextFile(std::move(descriptor));
}

absl::StatusOr<std::string> TextFile::ReadLines(size_t bytes) {
  const bool at_start = !std::exchange(started_, true);
  std::string text = std::exchange(unfinished_, {});
  std::array<char, 1 << 16> chunk;
  while (!ended_) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(descriptor_.get(), chunk.data(), chunk.size()));
    if (got < 0 && errno == EISDIR) return Invalid("this is a folder, not a file");
    if (got < 0) return absl::ErrnoToStatus(errno, "cannot read");
    ended_ = got == 0;
    const absl::string_view fresh(chunk.data(), got);
    text.append(fresh.data(), fresh.size());
    if (at_start && (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))) {
      return Invalid("the text is UTF-16: save it as UTF-8 (\"CSV UTF-8\" in a spreadsheet)");
    }
    if (fresh.find('\0') != absl::string_view::npos) {
      return Invalid("this is binary data or UTF-16, not UTF-8 text: save it as \"CSV UTF-8\"");
    }
    if (ended_ || text.size() < bytes) continue;
    // A CR at the very end may be half of a CRLF.
    const size_t last =
        fresh.substr(0, fresh.size() - (fresh.back() == '\r' ? 1 : 0)).find_last_of("\r\n");
    if (last == absl::string_view::npos) continue;
    unfinished_ = std::string(fresh.substr(last + 1));
    text.resize(text.size() - unfinished_.size());
    break;
  }
  if (at_start && absl::StartsWith(text, kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path) {
  RETICLE_ASSIGN_OR_RETURN(TextFile file, TextFile::Open(path));
  return file.ReadLines(SIZE_MAX);
}

}  // namespace reticle::formats
