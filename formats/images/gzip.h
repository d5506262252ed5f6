#ifndef RETICLE_FORMATS_IMAGES_GZIP_H_
#define RETICLE_FORMATS_IMAGES_GZIP_H_

#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "formats/input_file.h"

namespace reticle::formats {

bool IsGzip(const InputFile& file);

// As SuffixOf, but that of a.tif.gz is .tif.
std::string SuffixUnderGzip(const std::filesystem::path& path);

// Unpacks into a file with no name in TMPDIR, since the image libraries read in any order. If there
// is much to unpack, `check_start` first gets the start, followed by zeros as far as the rest could
// reach. Its error ends the work.
absl::StatusOr<InputFile> Gunzip(const InputFile& file,
                                 absl::FunctionRef<absl::Status(InputFile)> check_start);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_GZIP_H_
