// matio allocates whatever a MAT-file of version 5 to 7 claims, and gives zeros for what is missing
// from it. So the claims are checked first, in constant memory.
#ifndef RETICLE_FORMATS_DECODERS_MAT_SCREEN_H_
#define RETICLE_FORMATS_DECODERS_MAT_SCREEN_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/input_file.h"

namespace reticle::formats {

// Checks all that matio reads to list the variables, which is the whole of any struct or cell
// array. Returns each variable's offset.
absl::StatusOr<std::vector<int64_t>> ScreenMatFile(const InputFile& file);

// Checks the whole of one variable, and its checksum if it is compressed.
absl::Status ScreenMatVariable(const InputFile& file, int64_t offset);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_DECODERS_MAT_SCREEN_H_
