// Finds the line that names a table's columns, among titles and comments.
#ifndef RETICLE_FORMATS_TABLES_TABLE_HEADER_H_
#define RETICLE_FORMATS_TABLES_TABLE_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/text_cells.h"

namespace reticle::formats {

// What one kind of table holds.
struct TableKind {
  std::span<const char* const> columns;  // A column is identified by its index among these names.
  const char* hint = "";                 // Lists the columns, for a message.
  // The column in which every row names a file, if there is one. Otherwise rows are numbers.
  std::optional<int> file_column = {};
  std::optional<int> text_column = {};  // A column that may hold anything, such as a name.
  // Whether a first column with no name is passed over. pandas and R write the rows' labels there.
  bool may_have_row_labels = false;
};

// A line that is read as a header. A position is an index into the line's cells.
class TableHeader {
 public:
  static constexpr int kNoColumn = -1;

  // Splits the reader's line at whichever delimiter names the most columns. `kind` and the text
  // must outlive the header.
  TableHeader(const TableKind& kind, const LineReader& lines);

  const LineReader& lines() const { return lines_; }  // The reader stands at the header's line.
  int64_t line() const { return lines_.number(); }
  char delimiter() const { return delimiter_; }
  std::span<const absl::string_view> names() const { return names_; }

  int ColumnAt(size_t position) const;
  std::optional<size_t> PositionOf(int column) const;
  bool Has(int column) const { return PositionOf(column).has_value(); }
  int64_t known() const;  // Returns how many of the header's names are known columns.

  // A column with an unknown name holds remarks, unless spaces delimit the cells.
  bool IsForRemarks(size_t position) const;
  bool HoldsText(size_t position) const;  // Whether it is for remarks, or is the text column.
  bool IsRowOfNumbersAndText(absl::string_view line) const;
  // Whether the line names the file column, and is not a sentence that merely contains its name.
  bool CanHeadFiles() const;

  // Refuses a column that comes twice, and an unknown one that cannot hold remarks.
  absl::Status Check() const;
  absl::Status UnknownColumn(size_t position) const;

 private:
  const TableKind* kind_;
  LineReader lines_;
  char delimiter_ = kDelimiters[0];
  std::vector<absl::string_view> names_;
  std::vector<int> columns_;  // One for each name.
};

// Of the lines above the rows, returns the one that names the most columns, or the last of equals,
// as titles come first. It may be a comment, which is how numpy.savetxt writes it. Returns nullopt
// if `text` is not the whole file and ends before the rows.
absl::StatusOr<std::optional<TableHeader>> FindHeader(const TableKind& kind, absl::string_view text,
                                                      bool is_whole);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_TABLE_HEADER_H_
