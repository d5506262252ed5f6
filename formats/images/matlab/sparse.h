// Reads MATLAB's sparse matrices, which every version stores column by column.
#ifndef RETICLE_FORMATS_IMAGES_MATLAB_SPARSE_H_
#define RETICLE_FORMATS_IMAGES_MATLAB_SPARSE_H_

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "formats/images/sparse/sparse_array.h"

namespace reticle::formats {

// Column c has the entries from starts[c] up to starts[c + 1].
struct SparseColumns {
  NumberList starts;
  NumberList rows;
  NumberList values;
};

// `open` is called once the entries are needed.
SparseArray MatlabSparseArray(int64_t rows, int64_t columns, bool is_logical,
                              std::function<absl::StatusOr<SparseColumns>()> open);

absl::Status UnreadableVariable();

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_MATLAB_SPARSE_H_
