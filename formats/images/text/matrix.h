// Rows of numbers in text.
#ifndef RETICLE_FORMATS_IMAGES_TEXT_MATRIX_H_
#define RETICLE_FORMATS_IMAGES_TEXT_MATRIX_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace reticle::formats {

struct TextMatrix {
  int64_t width = 0;
  std::vector<double> values;
  std::vector<int64_t> lines;     // The number of each row's.
  int64_t frames = 1;             // More, if labels begin them. Each has as many rows.
  bool has_names = false;         // A line above the rows has a cell for each column.
  bool begins_as_pixels = false;  // The first cell is +0, which no column is named.
};

// Numbers alone, under any titles and names of columns.
absl::StatusOr<TextMatrix> ReadPlainMatrix(absl::string_view text);

// Numbers with labels in the first column: one for each row, as pandas and R write them, or one for
// each frame, as thermal cameras do. Unless `labels_declared`, it gives nothing for text that is
// not plainly so.
std::optional<absl::StatusOr<TextMatrix>> ReadLabelledMatrix(absl::string_view text,
                                                             bool labels_declared);

// Whether the cells count up by ones from `first`, in digits alone.
bool CountsFrom(int64_t first, std::span<const absl::string_view> cells);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TEXT_MATRIX_H_
