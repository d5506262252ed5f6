// Validates the variables of a MAT-file of version 5 to 7, in constant memory, before matio sees
// them. matio allocates whatever a file claims, and gives zeros for what is missing.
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
  kName,    // Checks what matio reads to list the variable.
  kSizes,   // Also checks that it claims as many values as its shape promises.
  kValues,  // Also checks that the values are there, and any checksum.
};

// Checks the variable at `offset`, and returns the offset of the next one.
absl::StatusOr<int64_t> ValidateMatVariable(const InputFile& file, int64_t offset, MatCheck depth);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_MATLAB_VALIDATION_H_
