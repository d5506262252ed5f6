#include "formats/images/matlab/sparse.h"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {

SparseArray MatlabSparseArray(int64_t rows, int64_t columns, bool is_logical,
                              std::function<absl::StatusOr<SparseColumns>()> open) {
  auto visit = [columns, open = std::move(open)](EntryVisitor& visitor) {
    RETICLE_ASSIGN_OR_RETURN(SparseColumns lists, open());
    const auto take = [&](int64_t column, int64_t entry) {
      RETICLE_ASSIGN_OR_RETURN(const int64_t row, lists.rows.Index(entry));
      RETICLE_ASSIGN_OR_RETURN(const double value, lists.values.Value(entry));
      return visitor.Take(std::array{row, column}, value);
    };
    const int64_t entries = std::min(lists.rows.size(), lists.values.size());
    const auto name = [&](int64_t column) { return visitor.Name(/*axis=*/1, column); };
    return ForEachInLines(lists.starts, columns, entries, name, take);
  };
  return {.sides = {rows, columns},
          .is_bool = is_logical,
          .type_name = is_logical ? "bool" : "float64",
          .usual_order = FlatOrder::kByColumn,
          .visit = std::move(visit)};
}

absl::Status UnreadableVariable() {
  return Invalid("the MAT-file is truncated or damaged: the variable's values cannot be read");
}

}  // namespace reticle::formats
