#include "formats/images/text/matrix.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

using Cells = std::vector<absl::string_view>;

// How the first row of numbers is laid out.
struct Grid {
  int64_t line = 0;
  char delimiter = ',';
  int64_t margin = 0;  // The number of empty columns on the left.
  int64_t width = 0;
  int64_t columns = 0;  // The number of columns, with the empty ones on both sides.
};

std::optional<Grid> FindGrid(absl::string_view text, std::span<const char> delimiters) {
  for (LineReader lines(text); lines.Next();) {
    std::optional<Grid> best;
    for (const char delimiter : delimiters) {
      const Cells cells = SplitCells(lines.line(), delimiter);
      if (!IsRowOfNumbers(cells)) continue;
      const int64_t margin = std::ranges::find_if(cells, IsNumber) - cells.begin();
      const Grid grid = {lines.number(), delimiter, margin, std::ssize(cells) - margin,
                         std::ranges::count(lines.line(), delimiter) + 1};
      // The line "1,5" is two cells, but "1,5;" is one.
      const bool ends_in_delimiter = delimiter != ' ' && lines.line().back() == delimiter;
      if (grid.width > 1 || ends_in_delimiter) return grid;
      if (!best) best = grid;
    }
    if (best) return best;
  }
  return std::nullopt;
}

// Tells a first row with a flaw, which must not be dropped, from a title or column names.
bool ResemblesRow(const Cells& cells, const Grid& grid) {
  const int64_t filled = std::ssize(cells) - std::ranges::count(cells, absl::string_view());
  const int64_t values = std::ranges::count_if(
      cells, [](absl::string_view cell) { return IsNumber(cell) || IsMissingValue(cell); });
  if (2 * values > filled) return true;
  if (filled != grid.width) return false;
  const auto starts_as_number = [](absl::string_view cell) {
    const size_t first = cell.find_first_not_of("+-.");
    return first != absl::string_view::npos && absl::ascii_isdigit(cell[first]);
  };
  // Spaces also split a title, such as "Frame 7 of run A".
  return grid.delimiter == ' ' && grid.width > 2
             ? std::ranges::all_of(cells, starts_as_number)
             : values > 0 || std::ranges::count_if(cells, starts_as_number) == filled;
}

absl::Status CheckHeading(const Cells& cells, int64_t line, const Grid& grid) {
  const int64_t end = grid.margin + grid.width;
  // pandas and R write row labels under an empty corner, and they would pass for pixels.
  if (grid.width > 1 && std::ssize(cells) == end && cells[grid.margin].empty() &&
      !cells[grid.margin + 1].empty()) {
    return InvalidLine(line, "the first column has no name, so it may be row labels: ",
                       "add :labels=yes to the file's name, or name the column if it is pixels");
  }
  if (grid.delimiter != ' ' && std::ssize(cells) > end && std::ssize(cells) == grid.columns) {
    return InvalidLine(grid.line, "column ", end + 1, ": the cell is empty, though line ", line,
                       " names the column");
  }
  return absl::OkStatus();
}

absl::Status AppendRow(const Cells& cells, int64_t line, const Grid& grid, NumberReader& numbers,
                       std::vector<double>& values) {
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    if (i < grid.margin && cells[i].empty()) continue;
    const absl::StatusOr<double> value = numbers.Read(cells[i], line);
    if (!value.ok()) {
      const bool may_be_corner = i == 0 && line < grid.line && !IsNumber(cells[0]);
      return InvalidLine(
          line, "column ", i + 1, ": ", value.status().message(),
          may_be_corner ? "; if it heads row labels, add :labels=yes to the name" : "");
    }
    if (i < grid.margin) {
      return InvalidLine(grid.line, "column ", i + 1, ": the cell is empty, unlike that on line ",
                         line, ": fill it, or for row and column labels add :labels=yes to the ",
                         "file's name");
    }
    values.push_back(*value);
  }
  if (std::ssize(cells) == grid.margin + grid.width) return absl::OkStatus();
  return InvalidLine(line, "the row has ", std::ssize(cells) - grid.margin, " values where line ",
                     grid.line, " has ", grid.width);
}

// Where no line is all numbers, the last is the likeliest to be meant as a row.
absl::Status ExplainNoRows(absl::string_view text) {
  std::optional<LineReader> last;
  for (LineReader lines(text); lines.Next();) last = lines;
  if (!last) return Invalid("the file is empty");
  return InvalidLine(last->number(), Excerpt(last->line()),
                     " is not a row of numbers, and nor is any line above it: a matrix has "
                     "no units or thousands separators, and row labels need :labels=yes after the "
                     "file's name");
}

}  // namespace

bool CountsFrom(int64_t first, std::span<const absl::string_view> cells) {
  return std::ranges::all_of(cells,
                             [&](absl::string_view cell) { return cell == absl::StrCat(first++); });
}

bool IsColumnWithDecimalCommas(absl::string_view text) {
  bool has_comma = false;
  bool is_decimal = false;
  for (LineReader lines(text); lines.Next();) {
    const absl::string_view line = absl::StripAsciiWhitespace(lines.line());
    if (lines.is_comment()) continue;
    if (!IsNumber(line)) {
      if (IsRowOfNumbers(SplitCells(line, ','))) return false;
      continue;
    }
    const size_t comma = line.find(',');
    has_comma = has_comma || comma != absl::string_view::npos;
    is_decimal = is_decimal || comma == absl::string_view::npos || absl::StartsWith(line, "-0,") ||
                 (line[comma + 1] == '0' && comma + 2 < line.size());
  }
  return has_comma && is_decimal;
}

absl::StatusOr<TextMatrix> ReadPlainMatrix(absl::string_view text,
                                           std::span<const char> delimiters) {
  const std::optional<Grid> grid = FindGrid(text, delimiters);
  if (!grid) return ExplainNoRows(text);

  NumberReader numbers(grid->delimiter);
  TextMatrix matrix = {.width = grid->width};
  for (LineReader lines(text); lines.Next();) {
    if (lines.is_comment()) continue;
    const Cells cells = SplitCells(lines.line(), grid->delimiter);
    if (cells.empty()) continue;
    if (lines.number() < grid->line && !ResemblesRow(cells, *grid)) {
      RETICLE_RETURN_IF_ERROR(CheckHeading(cells, lines.number(), *grid));
      // Spaces also split a title, but one such as "Frame 7 of run A" has a number in it.
      matrix.has_names =
          std::ssize(cells) == grid->margin + grid->width && std::ranges::none_of(cells, IsNumber);
      continue;
    }
    if (matrix.lines.empty())
      matrix.begins_as_pixels = std::ssize(cells) > grid->margin && cells[grid->margin] == "+0";
    RETICLE_RETURN_IF_ERROR(AppendRow(cells, lines.number(), *grid, numbers, matrix.values));
    matrix.lines.push_back(lines.number());
  }
  RETICLE_RETURN_IF_ERROR(numbers.Finish());
  return matrix;
}

}  // namespace reticle::formats
