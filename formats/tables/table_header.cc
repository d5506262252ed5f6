#include "formats/tables/table_header.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "formats/errors.h"
#include "formats/text_cells.h"

namespace reticle::formats {
namespace {

int ColumnNamed(const TableKind& kind, absl::string_view name) {
  const auto found = std::ranges::find_if(
      kind.columns, [&](const char* known) { return absl::EqualsIgnoreCase(name, known); });
  return found == kind.columns.end() ? TableHeader::kNoColumn
                                     : static_cast<int>(found - kind.columns.begin());
}

int64_t CountKnown(const std::vector<int>& columns) {
  return std::ssize(columns) - std::ranges::count(columns, TableHeader::kNoColumn);
}

bool HoldsOnlyNumbers(absl::string_view line) {
  return std::ranges::any_of(
      kDelimiters, [&](char delimiter) { return IsRowOfNumbers(SplitCells(line, delimiter)); });
}

// A comment line is the header only if it names more columns than any line above it. So a remark
// under the header stays a remark.
bool IsBetterHeader(const TableHeader& later, const std::optional<TableHeader>& best) {
  if (!best || later.known() == 0) return later.known() > 0;
  if (later.CanHeadFiles() != best->CanHeadFiles()) return later.CanHeadFiles();
  return later.lines().is_comment() ? later.known() > best->known()
                                    : later.known() >= best->known();
}

// A row that names a file may have no number in it, so it is recognised only by not being a header.
bool IsFirstRow(const TableKind& kind, const TableHeader& line,
                const std::optional<TableHeader>& best) {
  if (kind.file_column) {
    return best && best->CanHeadFiles() && !line.lines().is_comment() &&
           !IsBetterHeader(line, best);
  }
  const absl::string_view text = line.lines().line();
  return HoldsOnlyNumbers(text) || (best && best->IsRowOfNumbersAndText(text));
}

}  // namespace

TableHeader::TableHeader(const TableKind& kind, const LineReader& lines)
    : kind_(&kind), lines_(lines) {
  absl::string_view line = lines.line();
  if (lines.is_comment()) line.remove_prefix(line.find('#') + 1);
  for (const char delimiter : kDelimiters) {
    std::vector<absl::string_view> names = SplitCells(line, delimiter);
    std::vector<int> columns(names.size());
    std::ranges::transform(names, columns.begin(),
                           [&](absl::string_view name) { return ColumnNamed(kind, name); });
    if (CountKnown(columns) <= known()) continue;
    delimiter_ = delimiter;
    names_ = std::move(names);
    columns_ = std::move(columns);
  }
}

int TableHeader::ColumnAt(size_t position) const {
  return position < columns_.size() ? columns_[position] : kNoColumn;
}

std::optional<size_t> TableHeader::PositionOf(int column) const {
  const auto found = std::ranges::find(columns_, column);
  if (found == columns_.end()) return std::nullopt;
  return found - columns_.begin();
}

int64_t TableHeader::known() const { return CountKnown(columns_); }

bool TableHeader::IsForRemarks(size_t position) const {
  return delimiter_ != ' ' && position < names_.size() && !names_[position].empty() &&
         columns_[position] == kNoColumn;
}

bool TableHeader::HoldsText(size_t position) const {
  return IsForRemarks(position) || ColumnAt(position) == kind_->text_column;
}

bool TableHeader::IsRowOfNumbersAndText(absl::string_view line) const {
  const std::vector<absl::string_view> cells = SplitCells(line, delimiter_);
  std::vector<absl::string_view> others;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (!HoldsText(i) && !cells[i].empty()) others.push_back(cells[i]);
  }
  return IsRowOfNumbers(others);
}

bool TableHeader::CanHeadFiles() const {
  return kind_->file_column && Has(*kind_->file_column) &&
         (delimiter_ != ' ' || known() == std::ssize(names_));
}

absl::Status TableHeader::Check() const {
  for (size_t i = 0; i < names_.size(); ++i) {
    if (names_[i].empty() || IsForRemarks(i)) continue;
    if (columns_[i] == kNoColumn) return UnknownColumn(i);
    if (PositionOf(columns_[i]) != i) {
      return InvalidLine(line(), "the column ", Excerpt(names_[i]), " comes twice");
    }
  }
  return absl::OkStatus();
}

absl::Status TableHeader::UnknownColumn(size_t position) const {
  return InvalidLine(line(), "the column ", Excerpt(names_[position]), " is unknown: ", kind_->hint,
                     ", and others may hold only words");
}

absl::StatusOr<std::optional<TableHeader>> FindHeader(const TableKind& kind, absl::string_view text,
                                                      bool is_whole) {
  std::optional<TableHeader> best;
  LineReader lines(text);
  // `suspect` is the line to blame if there is no header: the last above the numbers. Where rows
  // cannot be told from titles, it is the first that is not a comment.
  std::optional<LineReader> suspect;
  while (true) {
    if (!lines.Next()) {
      if (is_whole) break;
      return std::nullopt;
    }
    TableHeader candidate(kind, lines);
    if (IsFirstRow(kind, candidate, best)) break;
    if (!kind.file_column || !suspect || suspect->is_comment()) suspect = lines;
    if (IsBetterHeader(candidate, best)) best = std::move(candidate);
  }
  if (best) return best;
  if (suspect) {
    return InvalidLine(suspect->number(), Excerpt(suspect->line()),
                       " is not a header: ", kind.hint);
  }
  if (lines.line().empty() || kind.file_column) return Invalid("the file is empty");
  return InvalidLine(lines.number(), "a header must come before the numbers: ", kind.hint);
}

}  // namespace reticle::formats
