// Reads and writes the header of NumPy's .npy format.
#ifndef RETICLE_FORMATS_NPY_HEADER_H_
#define RETICLE_FORMATS_NPY_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "formats/stored_type.h"

namespace reticle::formats {

struct NpyHeader {
  // Unless this is OK, the values are not real numbers, and `type` means nothing.
  absl::Status type_error;
  bool is_numeric = false;  // Whether the values are real or complex numbers.
  std::string type_name;
  StoredType type;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
  int64_t data_offset = 0;

  // Returns the shape with its slowest axis first.
  std::vector<int64_t> StoredSides() const {
    return fortran_order ? std::vector(shape.rbegin(), shape.rend()) : shape;
  }
};

// Reads the header of a file of `size` bytes, through `read`.
absl::StatusOr<NpyHeader> ReadNpyHeader(
    absl::FunctionRef<absl::Status(int64_t offset, std::span<std::byte>)> read, int64_t size);

// Makes a header for little-endian floats in C order. Its length depends only on the number of
// axes, so it can be written again once their lengths are known.
std::string NpyFloatHeader(int value_bytes, const std::vector<int64_t>& shape);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_NPY_HEADER_H_
