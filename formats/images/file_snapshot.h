#ifndef RETICLE_FORMATS_IMAGES_FILE_SNAPSHOT_H_
#define RETICLE_FORMATS_IMAGES_FILE_SNAPSHOT_H_

#include <sys/stat.h>

#include <span>
#include <string>

#include "absl/status/status.h"

namespace reticle::formats {

// A file as it was when it was opened. A reader that goes on after it has changed would mix two
// files' values, and HDF5 gives zeros for what has been cut off.
class FileSnapshot {
 public:
  explicit FileSnapshot(std::string path);

  const std::string& path() const { return path_; }

  // For a file whose format lets a writer add to it under a reader. It must still not shrink.
  void AllowGrowth() { may_grow_ = true; }

  absl::Status CheckUnchanged() const;

 private:
  std::string path_;
  struct stat opened_ = {};
  bool may_grow_ = false;
};

absl::Status CheckUnchanged(std::span<const FileSnapshot> snapshots);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_FILE_SNAPSHOT_H_
