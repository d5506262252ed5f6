// The line that names a table's columns, and how it is found among titles and comments.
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
  std::span<const char* const> columns;  // Their names. A column is known by its place here.
  const char* hint = "";                 // Lists them, for a message.
  // The column in which every row names a file, if there is one. Otherwise rows are numbers.
  std::optional<int> file_column = {};
};

// A line, taken as a header. A position counts the line's cells.
class TableHeader {
 public:
  static constexpr int kNoColumn = -1;

  // Splits the reader's line at whichever delimiter names the most columns. The kind and the text
  // must outlive it.
  TableHeader(const TableKind& kind, const LineReader& lines);

  const LineReader& lines() const { return lines_; }  // At the header.
  int64_t line() const { return lines_.number(); }
  char delimiter() const { return delimiter_; }
  std::span<const absl::string_view> names() const { return names_; }

  int ColumnAt(size_t position) const;
  std::optional<size_t> PositionOf(int column) const;
  bool Has(int column) const { return PositionOf(column).has_value(); }
  int64_t known() const;  // How many of its names are columns.

  // Any other named column holds remarks, except between spaces, where they would have no ends.
  bool IsForRemarks(size_t position) const;
  bool IsRowOfNumbersAndRemarks(absl::string_view line) const;
  // Whether it names the file column, and is no sentence that merely has that word in it.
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

// Of the lines above the rows, the one that names the most columns, and the last of equals, as
// titles come first. It may be a comment, which is how numpy.savetxt writes it. Nothing, if
// `text` is not the whole file and ends before the rows.
absl::StatusOr<std::optional<TableHeader>> FindHeader(const TableKind& kind, absl::string_view text,
                                                      bool is_whole);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_TABLE_HEADER_H_
