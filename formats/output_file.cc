#include "formats/output_file.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "absl/strings/ascii.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferBytes = 1 << 16;
constexpr mode_t kNewFileMode = 0666;  // Less the umask.

fs::path TemporaryBeside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / absl::StrCat(".reticle-", absl::Hex(random()), absl::Hex(random()));
}

Descriptor CreateNew(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode));
}

Descriptor CreateNameless(const fs::path& target) {
  Descriptor file(open(target.parent_path().c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, kNewFileMode));
  if (file.valid()) return file;
  // NFS, among others, has no O_TMPFILE.
  const fs::path temporary = TemporaryBeside(target);
  file = CreateNew(temporary);
  if (file.valid()) unlink(temporary.c_str());
  return file;
}

// Gives a nameless file a name, once its bytes are on the disk. If not, errno says why.
bool SaveAs(const Descriptor& file, const fs::path& path) {
  if (fsync(file.get()) != 0) return false;
  const std::string source = absl::StrCat("/proc/self/fd/", file.get());
  if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  // A file that was unlinked can only be copied.
  const Descriptor copy = CreateNew(path);
  if (!copy.valid()) return false;
  off_t offset = 0;
  ssize_t copied = 0;
  do {
    copied = TEMP_FAILURE_RETRY(sendfile(copy.get(), file.get(), &offset, 1 << 30));
  } while (copied > 0);
  return copied == 0 && fsync(copy.get()) == 0;
}

bool KeepPermissions(const fs::path& older, const fs::path& newer) {
  struct stat facts = {};
  return stat(older.c_str(), &facts) != 0 || chmod(newer.c_str(), facts.st_mode & 0777) == 0 ||
         errno == EPERM;  // FAT has none to keep.
}

absl::Status CannotWrite(absl::string_view name, int error) {
  return absl::ErrnoToStatus(error, absl::StrCat(name, ": cannot write"));
}

}  // namespace

absl::StatusOr<OutputFile> OutputFile::Create(const fs::path& path) {
  const std::string name = path.string();
  std::error_code error;
  // Through any symbolic link, so that the link survives.
  fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) return CannotWrite(name, error.value());
  if (const fs::file_status older = fs::status(target, error); fs::exists(older)) {
    if (!fs::is_regular_file(older)) return Invalid(name, ": this is a folder, pipe or device");
    if (access(target.c_str(), W_OK) != 0) return CannotWrite(name, errno);
  }
  Descriptor descriptor = CreateNameless(target);
  if (!descriptor.valid()) return CannotWrite(name, errno);
  return OutputFile(name, std::move(target), std::move(descriptor));
}

absl::StatusOr<OutputFile> OutputFile::StandardOutput() {
  constexpr const char* kName = "standard output";
  Descriptor descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!descriptor.valid()) return CannotWrite(kName, errno);
  return OutputFile(kName, {}, std::move(descriptor));
}

absl::Status OutputFile::Append(absl::string_view text) {
  RETICLE_RETURN_IF_ERROR(failure_);
  buffer_.append(text.data(), text.size());
  return buffer_.size() < kBufferBytes ? absl::OkStatus() : Flush();
}

absl::Status OutputFile::Append(std::span<const std::byte> bytes) {
  return Append(absl::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

absl::Status OutputFile::OverwriteStart(absl::string_view text) {
  RETICLE_RETURN_IF_ERROR(Flush());
  if (lseek(descriptor_.get(), 0, SEEK_SET) < 0) return Fail(errno);
  buffer_ = std::string(text);
  RETICLE_RETURN_IF_ERROR(Flush());
  return lseek(descriptor_.get(), 0, SEEK_END) < 0 ? Fail(errno) : absl::OkStatus();
}

absl::Status OutputFile::Commit() {
  RETICLE_RETURN_IF_ERROR(Flush());
  if (!target_.empty()) {
    // Only rename replaces a file in one step, and it needs a name to start from.
    const fs::path temporary = TemporaryBeside(target_);
    if (!SaveAs(descriptor_, temporary) || !KeepPermissions(target_, temporary) ||
        std::rename(temporary.c_str(), target_.c_str()) != 0) {
      const int error = errno;
      unlink(temporary.c_str());
      return Fail(error);
    }
  }
  failure_ = absl::FailedPreconditionError(absl::StrCat(name_, ": already committed"));
  return absl::OkStatus();
}

absl::Status OutputFile::Flush() {
  RETICLE_RETURN_IF_ERROR(failure_);
  for (absl::string_view rest = buffer_; !rest.empty();) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor_.get(), rest.data(), rest.size()));
    if (written < 0) return Fail(errno);
    rest.remove_prefix(written);
  }
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status OutputFile::Fail(int error) {
  failure_ = CannotWrite(name_, error);
  return failure_;
}

absl::Status CheckIsNoInput(const std::string& output, std::span<const std::string> inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(output, input, absent)) {
      return Invalid(output, ": this would replace the input ", input);
    }
  }
  return absl::OkStatus();
}

std::string SuffixOf(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

}  // namespace reticle::formats
