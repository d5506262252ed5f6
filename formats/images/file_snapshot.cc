#include "formats/images/file_snapshot.h"

#include <utility>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {

FileStamp::FileStamp(std::string path) : path_(std::move(path)) { stat(path_.c_str(), &then_); }

absl::Status FileStamp::CheckUnchanged() const {
  struct stat now = {};
  stat(path_.c_str(), &now);
  const bool is_untouched = now.st_size == then_.st_size &&
                            now.st_mtim.tv_sec == then_.st_mtim.tv_sec &&
                            now.st_mtim.tv_nsec == then_.st_mtim.tv_nsec;
  if (now.st_ino == then_.st_ino && (may_grow_ ? now.st_size >= then_.st_size : is_untouched)) {
    return absl::OkStatus();
  }
  return Invalid(Printable(path_), " has changed during the run");
}

absl::Status CheckUnchanged(std::span<const FileStamp> stamps) {
  for (const FileStamp& stamp : stamps) RETICLE_RETURN_IF_ERROR(stamp.CheckUnchanged());
  return absl::OkStatus();
}

}  // namespace reticle::formats
