// One numeric variable of a MAT-file, or one field or cell, as an array.
#ifndef RETICLE_FORMATS_IMAGES_MATLAB_VARIABLE_H_
#define RETICLE_FORMATS_IMAGES_MATLAB_VARIABLE_H_

#include <matio.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/decoding/array.h"

namespace reticle::formats {

struct OpenedMat {
  InputFile input;
  std::unique_ptr<mat_t, int (*)(mat_t*)> mat;
  std::vector<std::unique_ptr<matvar_t, void (*)(matvar_t*)>> variables;
};

struct MatVariable {
  matvar_t* variable = nullptr;  // Within one of OpenedMat's.
  // Where the whole variable starts in the file, and whether it is compressed.
  int64_t offset = 0;
  bool is_compressed = false;
  bool is_nested = false;  // If so, it was screened with its struct or cell array.
};

// Nothing if it is not numeric.
std::optional<StoredType> TypeOfVariable(const matvar_t& variable);

// As MATLAB shows them.
Sides SidesOfVariable(const matvar_t& variable);

// The variable is numeric. No values are read until the array's are.
absl::StatusOr<Array> ArrayOfVariable(const std::shared_ptr<OpenedMat>& file,
                                      const MatVariable& found);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_MATLAB_VARIABLE_H_
