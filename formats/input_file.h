// Reads and maps regular files at any offset, and notices when they change.
#ifndef RETICLE_FORMATS_INPUT_FILE_H_
#define RETICLE_FORMATS_INPUT_FILE_H_

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "util/descriptor.h"

namespace reticle::formats {

class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& path);
  // Takes over a file that has no name. path() then leads to it for as long as it is open.
  static absl::StatusOr<InputFile> Adopt(Descriptor descriptor);

  const std::filesystem::path& path() const { return path_; }
  const Descriptor& descriptor() const { return descriptor_; }
  int64_t size() const { return size_; }

  // Fills `bytes`, or says that the file is truncated.
  absl::Status Read(int64_t offset, std::span<std::byte> bytes) const;

  // Returns `size` bytes, or fewer if the file ends first.
  absl::StatusOr<std::string> ReadUpTo(int64_t offset, int64_t size) const;

  // Refuses a file that cannot hold `count` items after `offset`. `item_bytes` must be positive.
  absl::Status CheckHolds(int64_t offset, int64_t count, int64_t item_bytes) const;

 private:
  static absl::StatusOr<InputFile> Inspect(const std::filesystem::path& path,
                                           Descriptor descriptor);

  InputFile(std::filesystem::path path, Descriptor descriptor, int64_t size)
      : path_(std::move(path)), descriptor_(std::move(descriptor)), size_(size) {}

  std::filesystem::path path_;
  Descriptor descriptor_;
  int64_t size_;
};

struct FileRegion {
  std::shared_ptr<const InputFile> file;
  int64_t offset = 0;
  int64_t size = 0;

  // Maps the bytes into memory with no copy, or returns null if it cannot. The call waits for the
  // disk. If the file is later cut short, or its disk fails, reading the bytes raises SIGBUS.
  std::shared_ptr<const std::byte> Map() const;
};

// Records a file's inode, size and time, to detect a change. A reader that went on after one would
// mix two files' values, and HDF5 gives zeros for what has been cut off.
class FileSnapshot {
 public:
  explicit FileSnapshot(std::string path);

  const std::string& path() const { return path_; }

  // Lets a writer append to the file, where its format allows that. The file still must not shrink.
  void AllowGrowth() { may_grow_ = true; }

  absl::Status CheckUnchanged() const;

 private:
  std::string path_;
  struct stat opened_ = {};
  bool may_grow_ = false;
};

absl::Status CheckUnchanged(std::span<const FileSnapshot> snapshots);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_INPUT_FILE_H_
