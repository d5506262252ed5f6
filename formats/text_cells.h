// Lines and cells of text, as spreadsheets and scripts write them.
#ifndef RETICLE_FORMATS_TEXT_CELLS_H_
#define RETICLE_FORMATS_TEXT_CELLS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace reticle::formats {

// In the order to try them: a comma may be a decimal mark, and a space may be padding.
inline constexpr char kDelimiters[] = {'\t', ';', ',', ' '};

// Steps through the lines that hold anything but delimiters. They may end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(absl::string_view text, int64_t lines_before = 0)
      : rest_(text), number_(lines_before) {}

  // False at the end.
  bool Next();

  absl::string_view line() const { return line_; }
  int64_t number() const { return number_; }  // From 1.

  // Whether the line starts with a # that does not begin a spreadsheet's error, such as #N/A.
  bool is_comment() const;

 private:
  absl::string_view rest_;
  absl::string_view line_;
  int64_t number_;
};

// The cells, less their padding and quotes, and less the empty ones at the end of the line. A
// delimiter of ' ' is any run of spaces and tabs.
std::vector<absl::string_view> SplitCells(absl::string_view line, char delimiter);

// Whether the last cell has taken the rest of the line, for want of a closing quote.
bool LeavesQuoteOpen(absl::string_view line, char delimiter);

// Whether a cell stands for a missing number, as NA or #DIV/0! does.
bool IsMissingValue(absl::string_view cell);

// A decimal number with a point or a comma, or nan or inf. Nothing, if float64 cannot reach it.
std::optional<double> ParseNumber(absl::string_view cell);

inline bool IsNumber(absl::string_view cell) { return ParseNumber(cell).has_value(); }

// Whether there is a number, and nothing else but empty cells.
bool IsRowOfNumbers(const std::vector<absl::string_view>& cells);

// Reads the numbers of one file, which must agree on a decimal mark.
//
// In 1,234 or 1.234 the mark may instead separate thousands. It is taken as decimal where it is
// the usual one for the delimiter (a comma beside semicolons, and otherwise a point), or where
// another number in the file, such as 0,5, shows that it is.
class NumberReader {
 public:
  explicit NumberReader(char delimiter) : usual_mark_(delimiter == ';' ? ',' : '.') {}

  // Errors give the cause, and the caller adds the place.
  absl::StatusOr<double> Read(absl::string_view cell, int64_t line);

  // Call after the last number. It is an error, with its line, if the mark could still mean either.
  absl::Status Finish() const;

 private:
  char usual_mark_;
  // The first number that had a mark.
  char mark_ = 0;
  std::string example_;
  int64_t example_line_ = 0;
  bool in_doubt_ = false;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TEXT_CELLS_H_
