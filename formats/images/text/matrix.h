// Parses a matrix of numbers from text, with or without labels.
#ifndef RETICLE_FORMATS_IMAGES_TEXT_MATRIX_H_
#define RETICLE_FORMATS_IMAGES_TEXT_MATRIX_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/text_cells.h"

namespace reticle::formats {

struct TextMatrix {
  int64_t width = 0;
  std::vector<double> values;
  std::vector<int64_t> lines;     // The line number of each row.
  int64_t frames = 1;             // Labels may divide the rows into several equal frames.
  bool has_names = false;         // Whether a line above the rows names each column.
  bool begins_as_pixels = false;  // Whether the first cell is +0, which marks a row as pixels.
};

// Reads rows of numbers with no labels, under any titles and names of columns.
absl::StatusOr<TextMatrix> ReadPlainMatrix(absl::string_view text,
                                           std::span<const char> delimiters = kDelimiters);

// Whether the text is one column of numbers whose commas cannot be delimiters: some line is like
// 1,05 or -0,5, or has a number with no comma while another has one.
bool IsColumnWithDecimalCommas(absl::string_view text);

// Reads numbers with labels in the first column: one for each row, as pandas and R write them, or
// one for each frame, as thermal cameras do. Returns nullopt if no labels are found. Unless
// `labels_declared`, they must be unmistakable.
std::optional<absl::StatusOr<TextMatrix>> ReadLabelledMatrix(absl::string_view text,
                                                             bool labels_declared);

// Whether the cells count up by ones from `first`, in digits alone.
bool CountsFrom(int64_t first, std::span<const absl::string_view> cells);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TEXT_MATRIX_H_
