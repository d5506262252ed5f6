// Where a plan's tables go. Staging sends them to the device; a test reads them where they are.
#ifndef RETICLE_GPU_TABLE_WRITER_H_
#define RETICLE_GPU_TABLE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <span>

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

 protected:
  ~TableWriter() = default;

 private:
  virtual const std::byte* AddBytes(Bytes table) = 0;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_TABLE_WRITER_H_
