#include "formats/tables/table_reader.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "formats/errors.h"
#include "formats/text_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr size_t kTablePieceBytes = 1 << 16;

// A line that starts with # is a comment, unless its first cell could itself start with #.
absl::StatusOr<bool> IsComment(const TableKind& kind, const TableHeader& header,
                               const LineReader& lines, const TableRow& row,
                               const TableVisitor& visitor) {
  if (!lines.is_comment()) return false;
  if (header.ColumnAt(0) == kind.file_column) return !visitor.NamesFile(row.cells()[0]);
  if (!header.HoldsText(0)) return true;
  const bool could_be_row = kind.file_column ? visitor.NamesFile(row.Cell(*kind.file_column))
                                             : header.IsRowOfNumbersAndText(lines.line());
  if (!could_be_row) return true;
  const char* text = header.IsForRemarks(0) ? "a remark" : "an id";
  return InvalidLine(lines.number(), "# may begin a comment or ", text,
                     ": delete the line, or put its first cell in quotes");
}

}  // namespace

TableRow::TableRow(const TableKind& kind, const TableHeader& header, const LineReader& lines,
                   NumberReader& numbers)
    : kind_(kind),
      header_(header),
      numbers_(numbers),
      line_(lines.number()),
      cells_(SplitCells(lines.line(), header.delimiter())) {
  cells_.resize(std::max(cells_.size(), header.names().size()));
}

absl::string_view TableRow::Cell(int column) const {
  const std::optional<size_t> position = header_.PositionOf(column);
  return position ? cells_[*position] : absl::string_view();
}

absl::StatusOr<double> TableRow::Number(int column) const {
  absl::StatusOr<double> value = numbers_.Read(Cell(column), line_);
  if (!value.ok()) return InvalidLine(line_, kind_.columns[column], ": ", value.status().message());
  if (!std::isfinite(*value)) return Refuse(column, "is not a finite number");
  return value;
}

absl::StatusOr<int64_t> TableRow::Index(int column, int64_t greatest) const {
  RETICLE_ASSIGN_OR_RETURN(const double value, Number(column));
  if (value < 0) return Refuse(column, "is negative: they count from 0");
  if (value != std::trunc(value)) return Refuse(column, "is not a whole number");
  if (value > static_cast<double>(greatest)) return Refuse(column, "is too large");
  return static_cast<int64_t>(value);
}

absl::Status TableRow::Refuse(int column, absl::string_view fault) const {
  return InvalidLine(line_, kind_.columns[column], ": ", Excerpt(Cell(column)), " ", fault);
}

absl::Status TableRow::CheckOtherCells() const {
  for (size_t i = 0; i < cells_.size(); ++i) {
    if (header_.ColumnAt(i) != TableHeader::kNoColumn || cells_[i].empty()) continue;
    if (i == 0 && kind_.may_have_row_labels && header_.names()[0].empty()) continue;
    if (!header_.IsForRemarks(i)) {
      return InvalidLine(line_, Excerpt(cells_[i]), " is in column ", i + 1,
                         ", which has no name in the header on line ", header_.line());
    }
    if (ParseNumber(cells_[i])) return header_.UnknownColumn(i);
  }
  return absl::OkStatus();
}

absl::Status VisitTable(const std::filesystem::path& path, const TableKind& kind,
                        TableVisitor& visitor) {
  RETICLE_ASSIGN_OR_RETURN(TextFile file, TextFile::Open(path));
  std::string head;  // `header` holds views into this text.
  std::optional<TableHeader> header;
  while (!header) {
    RETICLE_ASSIGN_OR_RETURN(const std::string more,
                             file.ReadLines(std::max(kTablePieceBytes, head.size())));
    head += more;
    RETICLE_ASSIGN_OR_RETURN(header, FindHeader(kind, head, file.ended()));
  }
  RETICLE_RETURN_IF_ERROR(header->Check());
  RETICLE_RETURN_IF_ERROR(visitor.TakeHeader(*header));

  NumberReader numbers(header->delimiter());
  bool any = false;
  std::string piece;
  for (LineReader lines = header->lines();;) {
    if (!lines.Next()) {
      if (file.ended()) break;
      RETICLE_ASSIGN_OR_RETURN(piece, file.ReadLines(kTablePieceBytes));
      lines = LineReader(piece, lines.number());
      continue;
    }
    const TableRow row(kind, *header, lines, numbers);
    RETICLE_ASSIGN_OR_RETURN(const bool is_comment, IsComment(kind, *header, lines, row, visitor));
    if (is_comment) continue;
    // Cells that an open quote hides would pass for empty, which only a table of files allows, and
    // an id would take the rest of the line.
    const bool has_text = kind.file_column || (kind.text_column && header->Has(*kind.text_column));
    if (has_text && LeavesQuoteOpen(lines.line(), header->delimiter())) {
      return InvalidLine(lines.number(), "a quote is not closed: a cell cannot hold a line break");
    }
    RETICLE_RETURN_IF_ERROR(row.CheckOtherCells());
    RETICLE_RETURN_IF_ERROR(visitor.TakeRow(row));
    any = true;
  }
  RETICLE_RETURN_IF_ERROR(numbers.Finish());
  return any ? absl::OkStatus() : InvalidLine(header->line(), "no rows follow the header");
}

absl::Status ReadTable(const std::filesystem::path& path, const TableKind& kind,
                       TableVisitor& visitor) {
  return Within(path.string(), VisitTable(path, kind, visitor));
}

}  // namespace reticle::formats
