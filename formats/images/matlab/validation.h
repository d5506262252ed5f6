// matio allocates whatever a MAT-file of version 5 to 7 claims, and gives zeros for what is missing
// from it. So the claims are checked first, in constant memory.
#ifndef RETICLE_FORMATS_IMAGES_MATLAB_VALIDATION_H_
#define RETICLE_FORMATS_IMAGES_MATLAB_VALIDATION_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "formats/input_file.h"

namespace reticle::formats {

inline constexpr int64_t kMatHeaderBytes = 128;

// How much of a variable to check. A struct or a cell array is always checked to its end, since
// matio may read all of it just to list it.
enum class MatCheck {
  kName,    // What matio reads to list it.
  kSizes,   // Also that it has as many values as its shape promises.
  kValues,  // Also that they are there, and the checksum if they are compressed.
};

// Checks the variable at an offset, and returns the next one's.
absl::StatusOr<int64_t> ValidateMatVariable(const InputFile& file, int64_t offset, MatCheck depth);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_MATLAB_VALIDATION_H_
