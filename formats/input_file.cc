#include "formats/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  // O_NONBLOCK, so that a named pipe is refused and not waited for.
  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts = {};
  if (!descriptor.valid() || fstat(descriptor.get(), &facts) != 0) {
    return absl::ErrnoToStatus(errno, "cannot open");
  }
  if (S_ISDIR(facts.st_mode)) return Invalid("this is a folder: name the files in it");
  if (!S_ISREG(facts.st_mode)) return Invalid("this is a pipe or a device: save it to a file");
  return InputFile(path, std::move(descriptor), facts.st_size);
}

absl::Status InputFile::Read(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(pread(descriptor_.get(), bytes.data(), bytes.size(), offset));
    if (got < 0) return absl::ErrnoToStatus(errno, "cannot read");
    if (got == 0) return Invalid("the file is truncated");
    offset += got;
    bytes = bytes.subspan(got);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> InputFile::ReadUpTo(int64_t offset, int64_t size) const {
  std::string bytes(std::clamp<int64_t>(size_ - offset, 0, size), '\0');
  RETICLE_RETURN_IF_ERROR(Read(offset, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

absl::Status InputFile::CheckHolds(int64_t offset, int64_t count, int64_t item_bytes) const {
  const int64_t rest = std::max<int64_t>(size_ - offset, 0);
  if (count <= rest / item_bytes) return absl::OkStatus();
  return Invalid("the file is truncated: its header promises ", count, " x ", item_bytes,
                 " bytes of pixels, and ", rest, " follow");
}

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path) {
  const Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor.valid()) return absl::ErrnoToStatus(errno, "cannot open");
  std::string text;
  std::array<char, 1 << 16> chunk;
  while (true) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(descriptor.get(), chunk.data(), chunk.size()));
    if (got < 0 && errno == EISDIR) return Invalid("this is a folder, not a file");
    if (got < 0) return absl::ErrnoToStatus(errno, "cannot read");
    if (got == 0) break;
    text.append(chunk.data(), got);
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
      return Invalid("the text is UTF-16: save it as UTF-8 (\"CSV UTF-8\" in a spreadsheet)");
    }
    if (text.find('\0', text.size() - got) != std::string::npos) {
      return Invalid("this is binary data or UTF-16, not UTF-8 text: save it as \"CSV UTF-8\"");
    }
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace reticle::formats
