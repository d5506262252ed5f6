#include "formats/images/matlab/sparse.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

absl::StatusOr<std::vector<std::byte>> WithZeros(const SparseEntries& entries, size_t rows,
                                                 size_t columns, StoredType type) {
  if (entries.starts.size() != columns + 1 || !std::ranges::is_sorted(entries.starts) ||
      entries.starts.back() > std::min(entries.rows.size(), entries.values.size())) {
    return UnreadableVariable();
  }
  std::vector<std::byte> dense(rows * columns * type.bytes);
  for (size_t column = 0; column < columns; ++column) {
    for (size_t i = entries.starts[column]; i < entries.starts[column + 1]; ++i) {
      if (entries.rows[i] >= rows) return UnreadableVariable();
      std::byte* place = &dense[(column * rows + entries.rows[i]) * type.bytes];
      if (type.kind == StoredType::kBool) {
        *place = static_cast<std::byte>(entries.values[i] != 0);
      } else {
        std::memcpy(place, &entries.values[i], sizeof(double));
      }
    }
  }
  return dense;
}

}  // namespace

Array SparseArray(int64_t rows, int64_t columns, bool is_logical,
                  std::function<absl::StatusOr<SparseEntries>()> load) {
  const StoredType type =
      is_logical ? StoredType{StoredType::kBool, 1} : StoredType{StoredType::kFloat, 8};
  auto read = [=, load = std::move(load), dense = std::vector<std::byte>()](
                  int64_t offset, std::span<std::byte> bytes) mutable {
    if (dense.empty()) {
      RETICLE_ASSIGN_OR_RETURN(const SparseEntries entries, load());
      RETICLE_ASSIGN_OR_RETURN(dense, WithZeros(entries, rows, columns, type));
    }
    std::memcpy(bytes.data(), &dense[offset], bytes.size());
    return absl::OkStatus();
  };
  return FlatArray({columns, rows}, type, /*big_endian=*/false, std::move(read));
}

absl::Status UnreadableVariable() {
  return Invalid("the MAT-file is truncated or damaged: the variable's values cannot be read");
}

}  // namespace reticle::formats
