// Where a plan's tables go. Staging sends them to the device; a test reads them where they are.
#ifndef RETICLE_GPU_TABLE_WRITER_H_
#define RETICLE_GPU_TABLE_WRITER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "gpu/kernels/tables.h"
#include "util/byte_rope.h"

namespace reticle::gpu {

class TableWriter {
 public:
  // Every table starts at a multiple of this.
  static constexpr int64_t kAlignment = 16;

  // Returns the address at which kernels will find the table.
  template <typename T>
  const T* AddTable(std::span<const T> table) {
    return reinterpret_cast<const T*>(AddBytes(std::as_bytes(table)));
  }

  // Adds a table only if the items, of which there are some, are not evenly spaced.
  template <typename T>
  ItemList<T> AddList(std::span<const T> items) {
    const auto number = [](T item) { return (int64_t)item; };  // NOLINT(google-readability-casting)
    const int64_t step = items.size() > 1 ? number(items[1]) - number(items[0]) : 0;
    const auto is_uneven = [&](T one, T next) { return number(next) - number(one) != step; };
    const bool needs_table = std::ranges::adjacent_find(items, is_uneven) != items.end();
    return {needs_table ? AddTable(items) : nullptr, items[0], step};
  }

 protected:
  ~TableWriter() = default;

 private:
  virtual const std::byte* AddBytes(Bytes table) = 0;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_TABLE_WRITER_H_
