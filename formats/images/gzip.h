// Recognises and decompresses gzipped image files.
#ifndef RETICLE_FORMATS_IMAGES_GZIP_H_
#define RETICLE_FORMATS_IMAGES_GZIP_H_

#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "formats/input_file.h"

namespace reticle::formats {

bool IsGzip(const InputFile& file);

// Returns SuffixOf(path), except that the suffix of a.tif.gz is .tif.
std::string SuffixUnderGzip(const std::filesystem::path& path);

// Decompresses into an unnamed file in TMPDIR, since the image libraries read in any order. For a
// large file, `check_start` is first given the start, padded with zeros to the greatest size that
// the whole could have. An error from it ends the work.
absl::StatusOr<InputFile> Gunzip(const InputFile& file,
                                 absl::FunctionRef<absl::Status(InputFile)> check_start);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_GZIP_H_
