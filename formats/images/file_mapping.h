#ifndef RETICLE_FORMATS_IMAGES_FILE_MAPPING_H_
#define RETICLE_FORMATS_IMAGES_FILE_MAPPING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "formats/input_file.h"

namespace reticle::formats {

// Bytes of a file, seen in the kernel's cache with no copy. If the file is cut short meanwhile, or
// its disk fails, reading them raises SIGBUS.
class FileMapping {
 public:
  // It waits for the bytes to be in memory, so call it ahead of the need.
  static absl::StatusOr<FileMapping> Of(const FileRegion& region);

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  struct Unmap {
    size_t size;
    void operator()(void* pages) const;
  };

  FileMapping(std::unique_ptr<void, Unmap> pages, std::span<const std::byte> bytes)
      : pages_(std::move(pages)), bytes_(bytes) {}

  std::unique_ptr<void, Unmap> pages_;
  std::span<const std::byte> bytes_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_FILE_MAPPING_H_
