// Reads a text table with a header, as spreadsheets and scripts save it, a row at a time.
#ifndef RETICLE_FORMATS_TABLES_TABLE_READER_H_
#define RETICLE_FORMATS_TABLES_TABLE_READER_H_

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/tables/table_header.h"
#include "formats/text_cells.h"

namespace reticle::formats {

// The cells of one row. Its errors name the line and the column.
class TableRow {
 public:
  TableRow(const TableKind& kind, const TableHeader& header, const LineReader& lines,
           NumberReader& numbers);

  int64_t line() const { return line_; }
  std::span<const absl::string_view> cells() const { return cells_; }  // Indexed by position.

  // Returns "" if the table has no such column.
  absl::string_view Cell(int column) const;

  // Reads a finite number.
  absl::StatusOr<double> Number(int column) const;
  // Reads a whole number from 0 to `greatest`.
  absl::StatusOr<int64_t> Index(int column, int64_t greatest = kGreatestIndex) const;

  // Returns an error that quotes the cell and adds `fault`, such as "is too large".
  absl::Status Refuse(int column, absl::string_view fault) const;

  // Refuses a cell under no name, and a number among remarks: its column's name may be misspelt.
  absl::Status CheckOtherCells() const;

 private:
  // Past this a float64 no longer tells neighbours apart.
  static constexpr int64_t kGreatestIndex = (int64_t{1} << 53) - 1;

  const TableKind& kind_;
  const TableHeader& header_;
  NumberReader& numbers_;
  int64_t line_;
  std::vector<absl::string_view> cells_;
};

// Receives a table's header and then each of its rows. An error leaves the rest of the file unread.
class TableVisitor {
 public:
  virtual ~TableVisitor() = default;
  virtual absl::Status TakeHeader(const TableHeader& header) = 0;
  virtual absl::Status TakeRow(const TableRow& row) = 0;
  // Whether a cell of the file column, in a line that starts with #, names a file. If it does not,
  // the line is a comment.
  virtual bool NamesFile(absl::string_view /*cell*/) const { return false; }
};

// A table with no rows is an error. Errors name the file.
absl::Status ReadTable(const std::filesystem::path& path, const TableKind& kind,
                       TableVisitor& visitor);
// The same, but it is left to the caller to name the file.
absl::Status VisitTable(const std::filesystem::path& path, const TableKind& kind,
                        TableVisitor& visitor);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_TABLE_READER_H_
