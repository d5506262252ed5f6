// Parses the lines, cells and numbers of text, as spreadsheets and scripts write them.
#ifndef RETICLE_FORMATS_TEXT_CELLS_H_
#define RETICLE_FORMATS_TEXT_CELLS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace reticle::formats {

// Delimiters are tried in this order, since a comma may be a decimal mark and a space padding.
inline constexpr char kDelimiters[] = {'\t', ';', ',', ' '};

// Steps through the lines that hold anything but delimiters. They may end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(absl::string_view text, int64_t lines_before = 0)
      : rest_(text), number_(lines_before) {}

  // Returns false at the end of the text.
  bool Next();

  absl::string_view line() const { return line_; }
  int64_t number() const { return number_; }  // Lines count from 1.

  // Whether the line starts with a # that does not begin a spreadsheet's error, such as #N/A.
  bool is_comment() const;

 private:
  absl::string_view rest_;
  absl::string_view line_;
  int64_t number_;
};

// Splits a line into cells, without their padding and quotes, and drops empty cells at the end. A
// delimiter of ' ' means any run of spaces and tabs.
std::vector<absl::string_view> SplitCells(absl::string_view line, char delimiter);

// Whether the last cell has taken the rest of the line, for want of a closing quote.
bool LeavesQuoteOpen(absl::string_view line, char delimiter);

// Whether a cell stands for a missing number, as NA or #DIV/0! does.
bool IsMissingValue(absl::string_view cell);

// Parses a decimal with a point or a comma, or nan or inf. Returns nullopt if it is out of range.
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

  // Call this after the last number. It fails if the mark could still be decimal or for thousands.
  absl::Status Finish() const;

 private:
  char usual_mark_;
  // These fields describe the first number that had a mark.
  char mark_ = 0;
  std::string example_;
  int64_t example_line_ = 0;
  bool in_doubt_ = false;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TEXT_CELLS_H_
