// Reads a matrix in text whose first column holds labels.
#include <algorithm>
#include <limits>

#include "formats/errors.h"
#include "formats/images/text/matrix.h"
#include "formats/text_cells.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

using CellSpan = std::span<const absl::string_view>;

// Where the rows begin, and how they are laid out.
struct LabelledRows {
  enum Kind {
    kUnderHeader,  // Each row has a label, and a header names the columns.
    kBare,         // Each row has a label.
    kFrames,       // The first row of each frame has a label.
  };

  Kind kind = kBare;
  LineReader first;
  char delimiter = ',';
  int64_t width = 0;
  absl::string_view header = {};
};

bool IsWord(absl::string_view cell) {
  return !cell.empty() && !IsNumber(cell) && !IsMissingValue(cell);
}

// pandas writes NaN as an empty cell, and R as NA.
bool IsNanCell(absl::string_view cell) { return cell.empty() || cell == "NA"; }

// Whether the cells are a label and then values. A few may be flawed, which reading will report.
bool IsLabelledRow(CellSpan cells) {
  const auto is_value = [](absl::string_view cell) { return IsNanCell(cell) || IsNumber(cell); };
  return !cells.empty() && !cells[0].empty() &&
         2 * std::ranges::count_if(cells.subspan(1), is_value) >= std::ssize(cells);
}

// Whether the cells count up by ones from `first`, however the numbers are spelt.
bool RisesFrom(double first, CellSpan cells) {
  return std::ranges::all_of(cells,
                             [&](absl::string_view cell) { return ParseNumber(cell) == first++; });
}

bool NextRow(LineReader& lines) {
  while (lines.Next()) {
    if (!lines.is_comment()) return true;
  }
  return false;
}

// Splits a line, and keeps the trailing empty cells that SplitCells drops, up to `count` in all.
std::vector<absl::string_view> PaddedCells(absl::string_view line, char delimiter, size_t count) {
  std::vector<absl::string_view> cells = SplitCells(line, delimiter);
  const size_t written = std::ranges::count(line, delimiter) + 1;
  if (delimiter != ' ' && cells.size() < count && written >= count) cells.resize(count);
  return cells;
}

// Returns the number of columns that a line names, if it is the header above `row`.
std::optional<int64_t> ColumnsNamed(absl::string_view line, absl::string_view row, char delimiter,
                                    bool labels_declared) {
  const std::vector<absl::string_view> header = SplitCells(line, delimiter);
  const std::vector<absl::string_view> below = PaddedCells(row, delimiter, header.size());
  if (header.size() < 2 || !IsLabelledRow(below)) return std::nullopt;
  // R's write.table, and pandas with spaces, write no cell above the labels.
  if (below.size() == header.size() + 1) {
    const bool has_names =
        labels_declared ? std::ranges::all_of(header, IsWord) : line.front() == '"';
    const bool fits = has_names || (delimiter == ' ' && CountsFrom(0, header));
    return fits ? std::optional(std::ssize(header)) : std::nullopt;
  }
  const CellSpan names = CellSpan(header).subspan(1);
  if (below.size() != header.size() || std::ranges::count(names, absl::string_view()) > 0) {
    return std::nullopt;
  }
  // Numbers under an empty corner could also be a first row that lacks a pixel.
  const bool has_words = std::ranges::all_of(names, IsWord);
  const bool is_counted = RisesFrom(0, names) || (RisesFrom(1, names) && below[0] == "1");
  bool fits = false;
  if (header[0].empty()) {
    fits = labels_declared || has_words || is_counted;
  } else if (labels_declared) {
    fits = has_words || (IsWord(header[0]) && (is_counted || IsNumber(below[0])));
  } else {
    fits = IsWord(header[0]) && is_counted && names.size() > 2;
  }
  return fits ? std::optional(std::ssize(names)) : std::nullopt;
}

// Returns the layout of any labelled rows that start at this line, or just under it.
std::optional<LabelledRows> RowsAt(const LineReader& line, bool labels_declared) {
  LineReader next = line;
  const absl::string_view below = NextRow(next) ? next.line() : "";
  for (const char delimiter : kDelimiters) {
    if (const auto width = ColumnsNamed(line.line(), below, delimiter, labels_declared)) {
      return LabelledRows{LabelledRows::kUnderHeader, next, delimiter, *width, line.line()};
    }
    const std::vector<absl::string_view> cells = SplitCells(line.line(), delimiter);
    if (cells.size() < 2 || !IsLabelledRow(cells)) continue;
    const std::vector<absl::string_view> second = SplitCells(below, delimiter);
    const bool alike = second.size() == cells.size();
    if (alike && second[0].empty() && IsWord(cells[0])) {
      return LabelledRows{LabelledRows::kFrames, line, delimiter, std::ssize(cells) - 1};
    }
    if (labels_declared && (alike || below.empty() || IsRowOfNumbers(cells))) {
      return LabelledRows{LabelledRows::kBare, line, delimiter, std::ssize(cells) - 1};
    }
  }
  return std::nullopt;
}

std::optional<LabelledRows> FindLabelledRows(absl::string_view text, bool labels_declared) {
  for (LineReader lines(text); NextRow(lines);) {
    if (auto rows = RowsAt(lines, labels_declared)) return rows;
    // No row of numbers may be passed over as a title.
    for (const char delimiter : kDelimiters) {
      const std::vector<absl::string_view> cells = SplitCells(lines.line(), delimiter);
      if (2 * std::ranges::count_if(cells, IsNumber) > std::ssize(cells) + 1) return std::nullopt;
      if (IsRowOfNumbers(cells)) return std::nullopt;
    }
  }
  return std::nullopt;
}

absl::Status CheckFrames(const std::vector<int64_t>& first_rows, TextMatrix& matrix) {
  matrix.frames = std::ssize(first_rows);
  const int64_t rows = std::ssize(matrix.lines);
  const int64_t height = matrix.frames > 1 ? first_rows[1] : rows;
  for (int64_t i = 0; i < matrix.frames; ++i) {
    const int64_t own = (i + 1 < matrix.frames ? first_rows[i + 1] : rows) - first_rows[i];
    if (own == height) continue;
    const int64_t line = matrix.lines[std::min(first_rows[i], rows - 1)];
    return InvalidLine(line, "the frame that starts here has ", own, " rows where the first has ",
                       height);
  }
  return absl::OkStatus();
}

absl::StatusOr<TextMatrix> ReadLabelledRows(const LabelledRows& rows) {
  const bool has_header = rows.kind == LabelledRows::kUnderHeader;
  NumberReader numbers(rows.delimiter);
  TextMatrix matrix = {.width = rows.width, .has_names = has_header};
  std::vector<int64_t> first_rows;  // The first row of each frame.
  if (rows.kind != LabelledRows::kFrames) first_rows = {0};
  LineReader lines = rows.first;
  do {
    const int64_t line = lines.number();
    // Tables that were appended to one file are its frames.
    if (lines.line() == rows.header && !matrix.lines.empty()) {
      first_rows.push_back(std::ssize(matrix.lines));
      continue;
    }
    const std::vector<absl::string_view> cells =
        PaddedCells(lines.line(), rows.delimiter, has_header ? rows.width + 1 : 0);
    if (std::ssize(cells) != rows.width + 1) {
      return InvalidLine(line, "the row has ", std::ssize(cells) - 1,
                         " values after its label, not ", rows.width);
    }
    if (rows.kind != LabelledRows::kFrames && cells[0].empty()) {
      return InvalidLine(line, "the row has no label, unlike those above it");
    }
    if (rows.kind == LabelledRows::kFrames && !cells[0].empty()) {
      if (!IsWord(cells[0])) return InvalidLine(line, "column 1 is for the labels of frames");
      first_rows.push_back(std::ssize(matrix.lines));
    }
    for (int64_t i = 1; i <= rows.width; ++i) {
      const absl::StatusOr<double> value = has_header && IsNanCell(cells[i])
                                               ? std::numeric_limits<double>::quiet_NaN()
                                               : numbers.Read(cells[i], line);
      if (!value.ok()) return InvalidLine(line, "column ", i + 1, ": ", value.status().message());
      matrix.values.push_back(*value);
    }
    matrix.lines.push_back(line);
  } while (NextRow(lines));
  RETICLE_RETURN_IF_ERROR(numbers.Finish());
  RETICLE_RETURN_IF_ERROR(CheckFrames(first_rows, matrix));
  return matrix;
}

}  // namespace

std::optional<absl::StatusOr<TextMatrix>> ReadLabelledMatrix(absl::string_view text,
                                                             bool labels_declared) {
  const std::optional<LabelledRows> rows = FindLabelledRows(text, labels_declared);
  if (!rows) return std::nullopt;
  return ReadLabelledRows(*rows);
}

}  // namespace reticle::formats
