#include "formats/replacement.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "absl/strings/str_cat.h"

namespace reticle::formats {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;  // Less the umask.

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
         errno == EPERM;  // FAT has none to keep.
}

}  // namespace

Descriptor CreateUnnamedFile(const fs::path& target) {
  Descriptor file(open(target.parent_path().c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, kNewFileMode));
  if (file.valid()) return file;
  // NFS, among others, has no O_TMPFILE.
  const fs::path temporary = TemporaryBeside(target);
  file = CreateNew(temporary);
  if (file.valid()) unlink(temporary.c_str());
  return file;
}

Replacement::Replacement(const Descriptor& file, const fs::path& target)
    : file_(file),
      source_(absl::StrCat("/proc/self/fd/", file.get())),
      target_(target),
      newer_(TemporaryBeside(target)),
      older_(TemporaryBeside(target)) {}

Replacement::~Replacement() {
  if (!replaced_) unlink(newer_.c_str());
  if (saved_older_) {
    // Renaming one link to a file over another leaves both. If the older file cannot be put back,
    // its temporary name is all that it has, and stays.
    if (kept_ || std::rename(older_.c_str(), target_.c_str()) == 0) unlink(older_.c_str());
  } else if (replaced_ && !kept_) {
    unlink(target_.c_str());
  }
}

bool Replacement::Prepare() {
  // A file that was made with a name and then unlinked can only be copied.
  return (linkat(AT_FDCWD, source_.c_str(), AT_FDCWD, newer_.c_str(), AT_SYMLINK_FOLLOW) == 0 ||
          CopyTo(file_, newer_)) &&
         KeepPermissions(target_, newer_);
}

bool Replacement::SaveOlder() {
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

bool Replacement::Replace() {
  replaced_ = std::rename(newer_.c_str(), target_.c_str()) == 0;
  return replaced_;
}

}  // namespace reticle::formats
