// The header of NumPy's .npy format.
#ifndef RETICLE_FORMATS_NPY_HEADER_H_
#define RETICLE_FORMATS_NPY_HEADER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/input_file.h"
#include "formats/stored_type.h"

namespace reticle::formats {

struct NpyHeader {
  StoredType type;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
  int64_t data_offset = 0;
};

// Of an array of real numbers; any other is an error.
absl::StatusOr<NpyHeader> ReadNpyHeader(const InputFile& file);

// For little-endian floats in C order, with up to three axes. Its length never varies, so it can be
// written again once the shape is known.
std::string NpyFloatHeader(int value_bytes, const std::vector<int64_t>& shape);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_NPY_HEADER_H_
