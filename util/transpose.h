// Transposes matrices, and permutes the axes of arrays, in host memory.
#ifndef RETICLE_UTIL_TRANSPOSE_H_
#define RETICLE_UTIL_TRANSPOSE_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace reticle {

// Values of 1, 2, 4, 8 or 16 bytes, row after row, at any alignment.
struct MatrixView {
  const std::byte* values = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;  // In bytes.
  int value_bytes = 1;
};

// Writes each column of `from` as a row of `to`. The two must not overlap.
void Transpose(const MatrixView& from, std::byte* to, int64_t to_row_stride);

// Copies a packed array, whose last axis varies fastest, to one with `to_strides`, in bytes.
void Scatter(const std::byte* from, std::span<const int64_t> sides, int value_bytes, std::byte* to,
             std::span<const int64_t> to_strides);

}  // namespace reticle

#endif  // RETICLE_UTIL_TRANSPOSE_H_
