// Lines and cells of text, as spreadsheets and scripts write them.
#ifndef RETICLE_FORMATS_TEXT_CELLS_H_
#define RETICLE_FORMATS_TEXT_CELLS_H_

#include <cstdint>
#include <vector>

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

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TEXT_CELLS_H_
