#include "formats/tables/layer_table.h"

#include <algorithm>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "formats/errors.h"
#include "formats/images/image_name.h"
#include "formats/tables/table_reader.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr const char* kLayerColumns[] = {"frame", "image", "index", "dx",   "dy",
                                         "angle", "scale", "gain",  "mode", "id"};

std::optional<LayerMode> ModeNamed(absl::string_view name) {
  if (absl::EqualsIgnoreCase(name, "add")) return LayerMode::kAdd;
  if (absl::EqualsIgnoreCase(name, "occlude")) return LayerMode::kOcclude;
  return std::nullopt;
}

// Whether one letter added, dropped or changed, or two neighbours swapped, makes one the other.
bool IsOneEditFrom(absl::string_view a, absl::string_view b) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  return (a.size() <= 1 && b.size() <= 1) ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

bool AnnouncesRemarks(absl::string_view name) {
  return absl::StartsWithIgnoreCase(name, "note") || absl::StartsWithIgnoreCase(name, "remark") ||
         absl::StartsWithIgnoreCase(name, "comment");
}

// Whether the file exists. Its name may be followed by :NAME and keys.
bool Exists(const std::filesystem::path& name) {
  std::error_code absent;
  return std::filesystem::exists(PathIn(name), absent);
}

class LayerTableBuilder final : public TableVisitor {
  // The enumerators index kLayerColumns.
  enum LayerColumn { kFrame, kImage, kIndex, kDx, kDy, kAngle, kScale, kGain, kMode, kId };

 public:
  static constexpr TableKind kKind = {
      kLayerColumns, "the columns are frame, image, index, dx, dy, angle, scale, gain and mode",
      kImage, kId};

  explicit LayerTableBuilder(std::filesystem::path folder) : folder_(std::move(folder)) {}

  absl::Status TakeHeader(const TableHeader& header) override {
    header_line_ = header.line();
    for (size_t i = 0; i < header.names().size(); ++i) {
      const absl::string_view name = header.names()[i];
      if (!header.IsForRemarks(i) || AnnouncesRemarks(name)) continue;
      // An id changes no result, so a misspelt one does no harm.
      for (int column = 0; column < kId; ++column) {
        if (!header.Has(column) &&
            IsOneEditFrom(absl::AsciiStrToLower(name), kLayerColumns[column])) {
          return Misspelt(name, kLayerColumns[column]);
        }
      }
      table_.ignored_columns.emplace_back(name);
      ignored_positions_.push_back(i);
    }
    if (header.Has(kImage)) return absl::OkStatus();
    if (ignored_positions_.empty()) {
      return InvalidLine(header_line_, "the header must have an image column");
    }
    return InvalidLine(header_line_, "the header must have an image column, and the column ",
                       Excerpt(table_.ignored_columns[0]), " is unknown");
  }

  absl::Status TakeRow(const TableRow& cells) override {
    for (size_t i = 0; i < ignored_positions_.size(); ++i) {
      if (ModeNamed(cells.cells()[ignored_positions_[i]])) {
        return Misspelt(table_.ignored_columns[i], "mode");
      }
    }
    LayerRow row = {.line = cells.line()};
    if (!cells.Cell(kFrame).empty()) {
      RETICLE_ASSIGN_OR_RETURN(row.frame, cells.Index(kFrame));
    }
    RETICLE_ASSIGN_OR_RETURN(row.file, FileOf(cells));
    if (!cells.Cell(kIndex).empty()) {
      RETICLE_ASSIGN_OR_RETURN(row.index, cells.Index(kIndex));
    }
    for (const auto& [column, value] : {std::pair(kDx, &row.offset.dx),
                                        {kDy, &row.offset.dy},
                                        {kAngle, &row.angle},
                                        {kScale, &row.scale},
                                        {kGain, &row.gain}}) {
      if (cells.Cell(column).empty()) continue;
      RETICLE_ASSIGN_OR_RETURN(*value, cells.Number(column));
    }
    if (row.scale <= 0) return cells.Refuse(kScale, "is not more than 0");
    if (!cells.Cell(kMode).empty()) {
      const std::optional<LayerMode> mode = ModeNamed(cells.Cell(kMode));
      if (!mode) return cells.Refuse(kMode, "is neither add nor occlude");
      row.mode = *mode;
    }
    table_.rows.push_back(row);
    return absl::OkStatus();
  }

  // Under the image column, "#2.png" is a file and "#star.png" a row that is commented out. A word
  // with a suffix that exists neither way counts as a file, so that its absence is reported.
  bool NamesFile(absl::string_view cell) const override {
    if (cell.empty()) return false;
    const std::filesystem::path path = PathOf(cell);
    return Exists(path) ||
           (path.has_extension() && !absl::StrContains(cell, ' ') &&
            !Exists(PathOf(cell.substr(std::min(cell.find_first_not_of('#'), cell.size())))));
  }

  LayerTable Finish() && { return std::move(table_); }

 private:
  absl::Status Misspelt(absl::string_view name, const char* meant) const {
    return InvalidLine(header_line_, "the column ", Excerpt(name), " is unknown: name it ", meant,
                       ", or note if it holds remarks");
  }

  // A backslash separates folders, as on Windows, unless a file has one in its name.
  std::filesystem::path PathOf(absl::string_view cell) const {
    std::string name = absl::StrReplaceAll(cell, {{"\"\"", "\""}});
    if (absl::StrContains(name, '\\') && !Exists(folder_ / name)) {
      std::ranges::replace(name, '\\', '/');
    }
    return folder_ / name;
  }

  absl::StatusOr<size_t> FileOf(const TableRow& cells) {
    const std::string cell(cells.Cell(kImage));
    if (const auto seen = by_cell_.find(cell); seen != by_cell_.end()) return seen->second;
    if (cell.empty()) return InvalidLine(cells.line(), "image: the cell is empty");
    // Messages repeat the name, and such a character could steer a terminal.
    if (std::ranges::any_of(cell, absl::ascii_iscntrl)) {
      return cells.Refuse(kImage, "holds a tab or another control character");
    }
    const std::filesystem::path path = PathOf(cell);
    std::error_code absent;
    const std::filesystem::path real = std::filesystem::canonical(path, absent);
    const auto [known, is_new] = by_path_.emplace(absent ? path : real, table_.files.size());
    if (is_new) table_.files.push_back(path);
    return by_cell_[cell] = known->second;
  }

  const std::filesystem::path folder_;
  LayerTable table_;
  int64_t header_line_ = 0;
  std::vector<size_t> ignored_positions_;  // One for each of the table's ignored columns.
  // Both maps give an index into the table's files.
  std::unordered_map<std::string, size_t> by_cell_;
  std::unordered_map<std::string, size_t> by_path_;
};

}  // namespace

absl::StatusOr<LayerTable> ReadLayerTable(const std::filesystem::path& path) {
  LayerTableBuilder builder(path.parent_path());
  RETICLE_RETURN_IF_ERROR(ReadTable(path, LayerTableBuilder::kKind, builder));
  return std::move(builder).Finish();
}

}  // namespace reticle::formats
