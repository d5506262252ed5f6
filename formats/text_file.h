// Reads a UTF-8 file or pipe from start to end, without any byte-order mark.
#ifndef RETICLE_FORMATS_TEXT_FILE_H_
#define RETICLE_FORMATS_TEXT_FILE_H_

#include <cstddef>
#include <filesystem>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "util/descriptor.h"

namespace reticle::formats {

class TextFile {
 public:
  static absl::StatusOr<TextFile> Open(const std::filesystem::path& path);

  // Returns the next whole lines: about `bytes` of them, or all that are left.
  absl::StatusOr<std::string> ReadLines(size_t bytes);
  bool ended() const { return ended_; }

 private:
  explicit TextFile(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  Descriptor descriptor_;
  std::string unfinished_;  // What has been read beyond the last line given.
  bool started_ = false;
  bool ended_ = false;
};

// Reads a whole text file.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TEXT_FILE_H_
