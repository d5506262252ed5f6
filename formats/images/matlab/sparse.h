// Expands MATLAB's sparse matrices, which every version stores column by column.
#ifndef RETICLE_FORMATS_IMAGES_MATLAB_SPARSE_H_
#define RETICLE_FORMATS_IMAGES_MATLAB_SPARSE_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/decoding/array.h"

namespace reticle::formats {

// Column c has the entries from starts[c] up to starts[c + 1].
struct SparseEntries {
  std::vector<uint64_t> starts;
  std::vector<uint64_t> rows;
  std::vector<double> values;
};

// Returns the dense matrix, column after column. `load` is called at the first read.
Array SparseArray(int64_t rows, int64_t columns, bool is_logical,
                  std::function<absl::StatusOr<SparseEntries>()> load);

absl::Status UnreadableVariable();

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_MATLAB_SPARSE_H_
