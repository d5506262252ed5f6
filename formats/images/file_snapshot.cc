#include "formats/images/file_snapshot.h"

#include <utility>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {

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
