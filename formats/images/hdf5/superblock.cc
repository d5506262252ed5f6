#include "formats/images/hdf5/superblock.h"

#include <algorithm>
#include <string>

#include "absl/strings/string_view.h"

namespace reticle::formats {

std::optional<int64_t> FindHdf5Superblock(const InputFile& file) {
  constexpr absl::string_view kSignature = "\x89HDF\r\n\x1A\n";
  // A user block of 512 bytes times a power of two may come first.
  for (int64_t offset = 0; offset < file.size(); offset = std::max<int64_t>(512, 2 * offset)) {
    if (file.ReadUpTo(offset, kSignature.size()).value_or("") == kSignature) return offset;
  }
  return std::nullopt;
}

bool IsOpenForSwmrWriting(const InputFile& file) {
  constexpr int kVersionAt = 8;
  constexpr int kFlagsAt = 11;
  constexpr int kSwmrWriting = 4;
  const std::optional<int64_t> offset = FindHdf5Superblock(file);
  const std::string start = offset ? file.ReadUpTo(*offset, kFlagsAt + 1).value_or("") : "";
  return start.size() > kFlagsAt && start[kVersionAt] >= 3 && (start[kFlagsAt] & kSwmrWriting) != 0;
}

}  // namespace reticle::formats
