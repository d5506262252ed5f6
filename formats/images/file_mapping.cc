#include "formats/images/file_mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "util/status_macros.h"

namespace reticle::formats {

absl::StatusOr<FileMapping> FileMapping::Of(const FileRegion& region) {
  const auto& [file, offset, size] = region;
  std::byte last;  // It shows that the file is still as long as it was.
  RETICLE_RETURN_IF_ERROR(file->Read(offset + size - 1, {&last, 1}));
  const int64_t before = offset % getpagesize();
  const size_t length = before + size;
  void* pages = mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                     file->descriptor().get(), offset - before);
  if (pages == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map");
  return FileMapping({pages, Unmap{length}},
                     {static_cast<const std::byte*>(pages) + before, static_cast<size_t>(size)});
}

void FileMapping::Unmap::operator()(void* pages) const { munmap(pages, size); }

}  // namespace reticle::formats
