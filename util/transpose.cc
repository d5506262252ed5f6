// Transposes a cache line at a time, by shuffles of the vectors that every processor has.
#include "util/transpose.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace reticle {
namespace {

constexpr int kVectorBytes = 16;  // Every 64-bit processor has vectors this wide.
constexpr int kCacheLineBytes = 64;

// Interleaves the first halves of two vectors, or the second halves.
template <int kHalf, typename Vector, int... kLane>
Vector Interleave(Vector a, Vector b, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr int kLanes = sizeof...(kLane);
#ifdef __clang__
  return __builtin_shufflevector(a, b, (kHalf * kLanes / 2 + kLane / 2 + kLane % 2 * kLanes)...);
#else  // GCC has that builtin only from version 12, and older ones must build the client.
  return __builtin_shuffle(a, b, Vector{(kHalf * kLanes / 2 + kLane / 2 + kLane % 2 * kLanes)...});
#endif
}

// Transposes as many rows as a vector has values, by interleaving the upper rows with the lower
// ones, once for each bit of a row's number.
template <typename T>
void TransposeInRegisters(const std::byte* from, int64_t from_stride, std::byte* to,
                          int64_t to_stride) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  constexpr int kVectorValues = kVectorBytes / sizeof(T);
  constexpr std::make_integer_sequence<int, kVectorValues> kEachLane;
  Vector rows[kVectorValues];
#pragma GCC unroll 16
  for (int i = 0; i < kVectorValues; ++i)
    std::memcpy(&rows[i], from + i * from_stride, kVectorBytes);
#pragma GCC unroll 4
  for (int bit = 1; bit < kVectorValues; bit *= 2) {
    Vector mixed[kVectorValues];
#pragma GCC unroll 16
    for (int i = 0; i < kVectorValues / 2; ++i) {
      mixed[2 * i] = Interleave<0>(rows[i], rows[i + kVectorValues / 2], kEachLane);
      mixed[2 * i + 1] = Interleave<1>(rows[i], rows[i + kVectorValues / 2], kEachLane);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kVectorValues; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kVectorValues; ++i) std::memcpy(to + i * to_stride, &rows[i], kVectorBytes);
}

template <int kValueBytes>
void TransposeOneByOne(const MatrixView& from, std::byte* to, int64_t to_stride) {
  const auto [values, rows, columns, from_stride, value_bytes] = from;
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(to + column * to_stride + row * kValueBytes,
                  values + row * from_stride + column * kValueBytes, kValueBytes);
    }
  }
}

// Transposes a matrix whose rows are a cache line at most. It goes by way of a buffer, so that each
// line of either matrix is visited once: rows that are a power of two apart evict each other.
template <typename T>
void TransposeTile(const MatrixView& from, std::byte* to, int64_t to_stride) {
  constexpr int64_t kValueBytes = sizeof(T);
  constexpr int64_t kVectorValues = kVectorBytes / kValueBytes;
  if (from.rows * kValueBytes < kCacheLineBytes || from.columns % kVectorValues != 0) {
    TransposeOneByOne<kValueBytes>(from, to, to_stride);
    return;
  }
  alignas(kCacheLineBytes) std::byte buffer[kCacheLineBytes / kValueBytes][kCacheLineBytes];
  for (int64_t row = 0; row < kCacheLineBytes / kValueBytes; row += kVectorValues) {
    for (int64_t column = 0; column < from.columns; column += kVectorValues) {
      TransposeInRegisters<T>(from.values + row * from.row_stride + column * kValueBytes,
                              from.row_stride, &buffer[column][row * kValueBytes], kCacheLineBytes);
    }
  }
  for (int64_t column = 0; column < from.columns; ++column) {
    std::memcpy(to + column * to_stride, buffer[column], kCacheLineBytes);
  }
}

template <typename T>
void TransposeByTiles(const MatrixView& from, std::byte* to, int64_t to_stride) {
  constexpr int64_t kValueBytes = sizeof(T);
  constexpr int64_t kLineValues = kCacheLineBytes / kValueBytes;
  for (int64_t left = 0; left < from.columns; left += kLineValues) {
    for (int64_t top = 0; top < from.rows; top += kLineValues) {
      const MatrixView tile = {from.values + top * from.row_stride + left * kValueBytes,
                               std::min(kLineValues, from.rows - top),
                               std::min(kLineValues, from.columns - left), from.row_stride,
                               kValueBytes};
      std::byte* const place = to + left * to_stride + top * kValueBytes;
      // The hardware cannot follow so many streams. Prefetching halves the time outside a cache.
      if (left + 2 * kLineValues <= from.columns) {
        for (int64_t i = 0; i < kLineValues; ++i)
          __builtin_prefetch(place + (kLineValues + i) * to_stride, 1, 2);
      }
      if (left + 2 * kLineValues < from.columns) {
        for (int64_t i = 0; i < tile.rows; ++i) {
          __builtin_prefetch(tile.values + i * tile.row_stride + 2 * kCacheLineBytes, 0, 2);
        }
      }
      TransposeTile<T>(tile, place, to_stride);
    }
  }
}

// Strides are in bytes.
struct CopyAxis {
  int64_t length = 1;
  int64_t from_stride = 0;
  int64_t to_stride = 0;
};

template <typename Copy>
void ForEachPlace(std::span<const CopyAxis> axes, const std::byte* from, std::byte* to,
                  const Copy& copy) {
  if (axes.empty()) return copy(from, to);
  const CopyAxis axis = axes.back();
  for (int64_t i = 0; i < axis.length; ++i) {
    ForEachPlace(axes.first(axes.size() - 1), from + i * axis.from_stride, to + i * axis.to_stride,
                 copy);
  }
}

}  // namespace

void Scatter(const std::byte* from, std::span<const int64_t> sides, int value_bytes, std::byte* to,
             std::span<const int64_t> to_strides) {
  // Axes are listed fastest first. Adjacent ones that are contiguous in both arrays are merged.
  std::vector<CopyAxis> axes;
  int64_t stride = value_bytes;
  for (size_t i = sides.size(); i-- > 0; stride *= sides[i]) {
    if (sides[i] == 1) continue;
    if (!axes.empty() && to_strides[i] == axes.back().length * axes.back().to_stride) {
      axes.back().length *= sides[i];
    } else {
      axes.push_back({sides[i], stride, to_strides[i]});
    }
  }
  // Removes and returns the axis that is contiguous in one array or the other.
  const auto take = [&](int64_t CopyAxis::* in) {
    const auto found = std::ranges::find(axes, value_bytes, in);
    if (found == axes.end()) return CopyAxis{};
    const CopyAxis axis = *found;
    axes.erase(found);
    return axis;
  };
  const CopyAxis read = take(&CopyAxis::from_stride);
  if (read.to_stride == value_bytes) {
    return ForEachPlace(axes, from, to, [&](const std::byte* source, std::byte* target) {
      std::memcpy(target, source, read.length * value_bytes);
    });
  }
  const CopyAxis written = take(&CopyAxis::to_stride);
  ForEachPlace(axes, from, to, [&](const std::byte* source, std::byte* target) {
    Transpose({source, written.length, read.length, written.from_stride, value_bytes}, target,
              read.to_stride);
  });
}

void Transpose(const MatrixView& from, std::byte* to, int64_t to_row_stride) {
  switch (from.value_bytes) {
    case 1:
      return TransposeByTiles<uint8_t>(from, to, to_row_stride);
    case 2:
      return TransposeByTiles<uint16_t>(from, to, to_row_stride);
    case 4:
      return TransposeByTiles<uint32_t>(from, to, to_row_stride);
    case 8:
      return TransposeByTiles<uint64_t>(from, to, to_row_stride);
    default:
      return TransposeOneByOne<16>(from, to, to_row_stride);
  }
}

}  // namespace reticle
