#include "formats/images/gzip.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "formats/errors.h"
#include "formats/images/decoding/decoder.h"
#include "formats/output_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int kUnpackedPieceBytes = 256 << 10;
constexpr int64_t kUnpackedStartBytes = 32 * kUnpackedPieceBytes;

}  // namespace

bool IsGzip(const InputFile& file) { return file.ReadUpTo(0, 3).value_or("") == "\x1F\x8B\x08"; }

std::string SuffixUnderGzip(const std::filesystem::path& path) {
  return SuffixOf(SuffixOf(path) == ".gz" ? path.stem() : path);
}

absl::StatusOr<InputFile> Gunzip(const InputFile& file,
                                 absl::FunctionRef<absl::Status(InputFile)> check_start) {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const std::string place = absl::StrCat("its unpacked copy in ", folder, " (TMPDIR)");
  std::string name = folder + "/reticle-XXXXXX";
  Descriptor copy(mkostemp(name.data(), O_CLOEXEC));
  if (!copy.valid() || unlink(name.c_str()) != 0) return WriteError(place, errno);

  const std::unique_ptr<gzFile_s, int (*)(gzFile)> packed(gzopen(file.path().c_str(), "rbe"),
                                                          gzclose);
  if (packed == nullptr) return absl::ErrnoToStatus(errno, "cannot open");
  std::vector<std::byte> piece(kUnpackedPieceBytes);
  int64_t size = 0;
  for (int got = 0; (got = gzread(packed.get(), piece.data(), kUnpackedPieceBytes)) > 0;) {
    const int failure = WriteAll(copy, std::span(piece).first(got));
    if (failure != 0) return WriteError(place, failure);
    size += got;
    // The copy is extended with a hole, which takes no room. A file system that cannot do that only
    // misses the early check.
    if (size == kUnpackedStartBytes &&
        ftruncate(copy.get(), file.size() * kBestDeflateRatio) == 0) {
      RETICLE_ASSIGN_OR_RETURN(InputFile start, InputFile::Adopt(copy.Duplicate()));
      RETICLE_RETURN_IF_ERROR(check_start(std::move(start)));
      if (ftruncate(copy.get(), size) != 0) return WriteError(place, errno);
    }
  }
  int error = Z_OK;
  gzerror(packed.get(), &error);
  if (error != Z_OK || gzdirect(packed.get()) != 0) {
    return Invalid("the gzipped file is truncated or damaged");
  }
  lseek(copy.get(), 0, SEEK_SET);  // libtiff starts reading at the descriptor's offset.
  return InputFile::Adopt(std::move(copy));
}

}  // namespace reticle::formats
