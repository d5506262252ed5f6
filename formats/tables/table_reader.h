// A text table with a header, as spreadsheets and scripts save it, read a row at a time.
#ifndef RETICLE_FORMATS_TABLES_TABLE_READER_H_
#define RETICLE_FORMATS_TABLES_TABLE_READER_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/tables/table_header.h"
#include "formats/text_numbers.h"

namespace reticle::formats {

// The cells of one row. Its errors name the line and the column.
class TableRow {
 public:
  TableRow(const TableKind& kind, const TableHeader& header, const LineReader& lines,
           NumberReader& numbers);

  int64_t line() const { return line_; }
  std::span<const absl::string_view> cells() const { return cells_; }  // By position.

  // Empty if the table has no such column.
  absl::string_view Cell(int column) const;

  // A finite number.
  absl::StatusOr<double> Number(int column) const;
  // A whole number from 0 to `greatest`.
  absl::StatusOr<int64_t> Index(int column, int64_t greatest = kGreatestIndex) const;

  // `fault` follows the cell's text, and is such as "is too large".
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

// What to do with the parts of a table. An error leaves the rest unread.
struct TableVisitor {
  std::function<absl::Status(const TableHeader& header)> header;
  std::function<absl::Status(const TableRow& row)> row;
  // For a kind with a file column: whether this cell, in a line that starts with #, is a file's
  // name. If not, the line is a comment.
  std::function<bool(absl::string_view cell)> names_file = {};
};

// It is an error if there is no row. Errors name the file.
absl::Status ReadTable(const std::filesystem::path& path, const TableKind& kind,
                       const TableVisitor& visit);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_TABLE_READER_H_
