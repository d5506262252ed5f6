#include "formats/output_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <random>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "formats/errors.h"
#include "util/descriptor.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::formats {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferBytes = 1 << 16;

// The status code follows errno, so a path that names no writable place counts as bad input.
absl::Status CannotCreate(absl::string_view name, int error) {
  return absl::ErrnoToStatus(error, absl::StrCat(name, ": cannot write"));
}

// In a sticky folder, such as /tmp, only the owner of a file or of the folder may replace the file.
bool StickyFolderForbids(const fs::path& older) {
  struct stat file = {};
  struct stat folder = {};
  const uid_t user = geteuid();
  return stat(older.c_str(), &file) == 0 && stat(older.parent_path().c_str(), &folder) == 0 &&
         (folder.st_mode & S_ISVTX) != 0 && user != 0 && user != file.st_uid &&
         user != folder.st_uid;
}

constexpr mode_t kNewFileMode = 0666;  // The umask is applied to this mode.

fs::path TemporaryBeside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / absl::StrCat(".reticle-", absl::Hex(random()), absl::Hex(random()));
}

Descriptor CreateNew(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode));
}

bool CopyTo(const Descriptor& file, const fs::path& path) {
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
         errno == EPERM;  // FAT has no permissions to keep.
}

// Creates a file with no name in the folder of `target`. On failure, errno says why.
Descriptor CreateUnnamedFile(const fs::path& target) {
  Descriptor file(open(target.parent_path().c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, kNewFileMode));
  if (file.valid()) return file;
  // NFS, among others, has no O_TMPFILE.
  const fs::path temporary = TemporaryBeside(target);
  file = CreateNew(temporary);
  if (file.valid()) unlink(temporary.c_str());
  return file;
}

// Puts an unnamed file in place of `target`, in steps that the destructor undoes unless Keep was
// called. A step that returns false sets errno. Only the constructor allocates, so running out of
// memory cannot leave a step half done.
class Replacement {
 public:
  // `file` must outlive this object, and must have been synced to the disk.
  Replacement(const Descriptor& file, const fs::path& target)
      : file_(file),
        source_(absl::StrCat("/proc/self/fd/", file.get())),
        target_(target),
        newer_(TemporaryBeside(target)),
        older_(TemporaryBeside(target)) {}

  ~Replacement() {
    if (!replaced_) unlink(newer_.c_str());
    if (saved_older_) {
      // Renaming one link to a file over another leaves both. If the older file cannot be put back,
      // its temporary name is all that it has, and stays.
      if (kept_ || std::rename(older_.c_str(), target_.c_str()) == 0) unlink(older_.c_str());
    } else if (replaced_ && !kept_) {
      unlink(target_.c_str());
    }
  }

  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  // Gives the file a temporary name, since only rename replaces a file in one step.
  bool Prepare() {
    // A file that was made with a name and then unlinked can only be copied.
    return (linkat(AT_FDCWD, source_.c_str(), AT_FDCWD, newer_.c_str(), AT_SYMLINK_FOLLOW) == 0 ||
            CopyTo(file_, newer_)) &&
           KeepPermissions(target_, newer_);
  }

  // Gives any older file a temporary name too. Without this, Replace cannot be undone.
  bool SaveOlder() {
    struct stat facts = {};
    if (lstat(target_.c_str(), &facts) != 0) return errno == ENOENT;
    if (S_ISDIR(facts.st_mode)) {
      errno = EISDIR;
      return false;
    }
    // FAT has no links, so there the target is absent for a moment.
    saved_older_ = link(target_.c_str(), older_.c_str()) == 0 ||
                   std::rename(target_.c_str(), older_.c_str()) == 0;
    return saved_older_;
  }

  bool Replace() {
    replaced_ = std::rename(newer_.c_str(), target_.c_str()) == 0;
    return replaced_;
  }

  void Keep() { kept_ = true; }

 private:
  const Descriptor& file_;
  const std::string source_;
  const fs::path target_;
  const fs::path newer_;
  const fs::path older_;
  bool saved_older_ = false;
  bool replaced_ = false;
  bool kept_ = false;
};

}  // namespace

absl::Status WriteError(absl::string_view name, int error) {
  return absl::DataLossError(CannotCreate(name, error).message());
}

absl::StatusOr<OutputFile> OutputFile::Create(const fs::path& path) {
  const std::string name = path.string();
  std::error_code error;
  // Symbolic links are resolved, so that the file is replaced and the link survives.
  fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) return CannotCreate(name, error.value());
  if (const fs::file_status older = fs::status(target, error); fs::exists(older)) {
    if (!fs::is_regular_file(older)) return Invalid(name, ": this is a folder, pipe or device");
    if (access(target.c_str(), W_OK) != 0) return CannotCreate(name, errno);
    if (StickyFolderForbids(target)) return CannotCreate(name, EPERM);
  }
  Descriptor descriptor = CreateUnnamedFile(target);
  if (!descriptor.valid()) return CannotCreate(name, errno);
  return OutputFile(name, std::move(target), std::move(descriptor));
}

absl::StatusOr<OutputFile> OutputFile::StandardOutput() {
  constexpr const char* kName = "standard output";
  Descriptor descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!descriptor.valid()) return WriteError(kName, errno);
  return OutputFile(kName, {}, std::move(descriptor));
}

absl::Status OutputFile::Reserve(int64_t bytes) {
  RETICLE_RETURN_IF_ERROR(failure_);
  if (target_.empty()) return absl::OkStatus();
  rlimit limit = {};
  int error = 0;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_greater(bytes, limit.rlim_cur)) {
    error = EFBIG;
  } else if (fallocate(descriptor_.get(), FALLOC_FL_KEEP_SIZE, 0, bytes) != 0) {
    error = errno;
  }
  // Any other error means only that the file system cannot tell in advance.
  if (error != EFBIG && error != ENOSPC && error != EDQUOT) return absl::OkStatus();
  failure_ = absl::DataLossError(
      absl::StrCat(WriteError(name_, error).message(), "; it needs at least ", ByteSize(bytes)));
  return failure_;
}

absl::Status OutputFile::Append(absl::string_view text) {
  RETICLE_RETURN_IF_ERROR(failure_);
  buffer_.append(text.data(), text.size());
  return buffer_.size() < kBufferBytes ? absl::OkStatus() : Flush();
}

absl::Status OutputFile::Append(std::span<const std::byte> bytes) {
  return Append(absl::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

absl::Status OutputFile::WriteAt(int64_t offset, std::span<const std::byte> bytes) {
  RETICLE_RETURN_IF_ERROR(Flush());
  const int error = WriteAll(descriptor_, bytes, offset);
  return error == 0 ? absl::OkStatus() : Fail(error);
}

absl::Status OutputFile::Commit() {
  OutputFile* const self = this;
  return CommitTogether({&self, 1});
}

absl::Status OutputFile::CommitTogether(std::span<OutputFile* const> files) {
  std::vector<OutputFile*> named;
  for (OutputFile* file : files) {
    RETICLE_RETURN_IF_ERROR(file->Flush());
    if (file->target_.empty()) continue;
    if (fsync(file->descriptor_.get()) != 0) return file->Fail(errno);
    named.push_back(file);
  }
  if (const auto [culprit, error] = ReplaceAll(named); culprit != nullptr) {
    return culprit->Fail(error);
  }
  for (OutputFile* file : files) {
    file->failure_ =
        absl::FailedPreconditionError(absl::StrCat(file->name_, ": already committed"));
  }
  return absl::OkStatus();
}

std::pair<OutputFile*, int> OutputFile::ReplaceAll(std::span<OutputFile* const> files) {
  std::deque<Replacement> steps;
  for (const OutputFile* file : files) steps.emplace_back(file->descriptor_, file->target_);
  for (size_t i = 0; i < files.size(); ++i) {
    if (!steps[i].Prepare()) return {files[i], errno};
  }
  for (size_t i = 0; i < files.size(); ++i) {
    const bool is_last = i + 1 == files.size();  // The last step never needs to be undone.
    if (!(is_last || steps[i].SaveOlder()) || !steps[i].Replace()) return {files[i], errno};
  }
  for (Replacement& step : steps) step.Keep();
  return {nullptr, 0};
}

absl::Status OutputFile::Flush() {
  RETICLE_RETURN_IF_ERROR(failure_);
  const int error = WriteAll(descriptor_, std::as_bytes(std::span(buffer_)));
  if (error != 0) return Fail(error);
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status OutputFile::Fail(int error) {
  failure_ = WriteError(name_, error);
  return failure_;
}

int WriteAll(const Descriptor& file, std::span<const std::byte> bytes,
             std::optional<int64_t> offset) {
  while (!bytes.empty()) {
    const ssize_t written = offset ? pwrite(file.get(), bytes.data(), bytes.size(), *offset)
                                   : write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return errno;
    if (offset) *offset += written;
    bytes = bytes.subspan(written);
  }
  return 0;
}

absl::Status CheckIsNoInput(const std::string& output, std::span<const std::string> inputs) {
  for (const std::string& input : inputs) {
    std::error_code ignored;
    if (fs::equivalent(output, input, ignored)) {
      return Invalid(output, ": this would replace the input ", input);
    }
  }
  return absl::OkStatus();
}

std::string SuffixOf(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

}  // namespace reticle::formats
