#ifndef RETICLE_CORE_MODEL_SPARSE_BUILDER_H_
#define RETICLE_CORE_MODEL_SPARSE_BUILDER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "core/model/sparse_index.h"
#include "util/byte_rope.h"

namespace reticle {

// Arranges a set's pixels that are not 0 for the sparse kernels, as the set's bytes go by.
class SparseBuilder {
 public:
  // For a sparse set, which has this many such pixels.
  SparseBuilder(SetShape shape, int64_t nonzero_pixels);
  // For a dense set with this table of values, which may prove to be mostly 0.
  SparseBuilder(SetShape shape, std::span<const float> values);

  // The most memory that the builder of such a sparse set takes.
  static int64_t MostBytes(SetShape shape, int64_t nonzero_pixels);

  // Has it find only where the pixels are, which is all that a client needs. It then has no
  // entries, and the index's tiles are in reading order.
  void OnlyOutline() { only_outlines_ = true; }

  // Takes the next whole records of a sparse set, or the next whole, finite pixels of a dense one.
  // After an error it must not be used again. For a dense set, that means only that it is not
  // mostly 0.
  absl::Status Add(Bytes next);

  // These two are complete once all the bytes have been added.
  SparseIndex& index() { return index_; }
  std::span<const SparseEntry> entries() const { return entries_; }
  int64_t bytes() const { return index_.bytes() + CapacityBytes(entries_, band_, sorted_); }

 private:
  absl::Status AddRecords(Bytes next);
  absl::Status AddDense(Bytes next);
  // Takes the pixels in one byte of a dense set, or in one float.
  absl::Status AddDenseUnit(const std::byte* unit, int64_t offset);
  void AddPixel(int32_t row, int32_t column, float value);
  // A band is the rows of one row of tiles.
  void EndBand();
  void AddTile(std::span<const uint64_t> pixels);
  absl::Status EndReticle();

  const SetShape shape_;
  const Encoding encoding_;
  const std::vector<float> values_;
  const int64_t most_entries_;
  bool only_outlines_ = false;

  SparseIndex index_;
  std::vector<SparseEntry> entries_;
  int64_t added_ = 0;  // In bytes.
  int64_t nonzero_pixels_ = 0;

  // These describe the reticle that is being added.
  SparseReticle reticle_;
  int64_t last_index_ = -1;
  int32_t band_top_ = 0;
  // For each pixel, its place in the order of summation, and its bits.
  std::vector<uint64_t> band_;
  std::vector<uint64_t> sorted_;  // Room to sort those.
};

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_SPARSE_BUILDER_H_
