#include "formats/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  // O_NONBLOCK lets a named pipe be refused without waiting for a writer.
  return Inspect(path, Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
}

absl::StatusOr<InputFile> InputFile::Adopt(Descriptor descriptor) {
  const std::string path = absl::StrCat("/proc/self/fd/", descriptor.get());
  return Inspect(path, std::move(descriptor));
}

absl::StatusOr<InputFile> InputFile::Inspect(const std::filesystem::path& path,
                                             Descriptor descriptor) {
  struct stat facts = {};
  if (!descriptor.valid() || fstat(descriptor.get(), &facts) != 0) {
    return absl::ErrnoToStatus(errno, "cannot open");
  }
  if (S_ISDIR(facts.st_mode)) return Invalid("this is a folder, not a file");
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

std::shared_ptr<const std::byte> FileRegion::Map() const {
  std::byte last;  // Reading the last byte shows that the file is still long enough.
  if (!file->Read(offset + size - 1, {&last, 1}).ok()) return nullptr;
  const int64_t before = offset % getpagesize();
  const size_t length = before + size;
  void* pages = mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                     file->descriptor().get(), offset - before);
  if (pages == MAP_FAILED) return nullptr;
  return {static_cast<const std::byte*>(pages) + before,
          [pages, length](const std::byte* /*first*/) { munmap(pages, length); }};
}

FileSnapshot::FileSnapshot(std::string path) : path_(std::move(path)) {
  stat(path_.c_str(), &opened_);
}

absl::Status FileSnapshot::CheckUnchanged() const {
  struct stat now = {};
  stat(path_.c_str(), &now);
  const bool is_untouched = now.st_size == opened_.st_size &&
                            now.st_mtim.tv_sec == opened_.st_mtim.tv_sec &&
                            now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec;
  if (now.st_ino == opened_.st_ino && (may_grow_ ? now.st_size >= opened_.st_size : is_untouched)) {
    return absl::OkStatus();
  }
  return Invalid(Printable(path_), " has changed during the run");
}

absl::Status CheckUnchanged(std::span<const FileSnapshot> snapshots) {
  for (const FileSnapshot& snapshot : snapshots) RETICLE_RETURN_IF_ERROR(snapshot.CheckUnchanged());
  return absl::OkStatus();
}

}  // namespace reticle::formats
