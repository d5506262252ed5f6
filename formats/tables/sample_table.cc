#include "formats/tables/sample_table.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "formats/errors.h"
#include "formats/tables/table_reader.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr const char* kSampleColumns[] = {"frame", "dx", "dy", "id", "reticle", "angle"};

class SampleTableBuilder final : public TableVisitor {
  enum SampleColumn { kFrame, kDx, kDy, kId, kReticle, kAngle };  // These index kSampleColumns.

 public:
  static constexpr TableKind kSamples = {
      .columns = kSampleColumns,
      .hint = "the columns are frame, reticle or angle, dx, dy and id",
      .text_column = kId};
  static constexpr TableKind kOffsets = {.columns = std::span(kSampleColumns).first(kReticle),
                                         .hint = "the columns are frame, dx and dy",
                                         .text_column = kId};

  SampleTableBuilder(CheckRowCount check, bool needs_masks)
      : check_(std::move(check)), needs_masks_(needs_masks) {}

  absl::Status TakeHeader(const TableHeader& header) override {
    table_.has_frames = header.Has(kFrame);
    table_.has_angles = header.Has(kAngle);
    has_reticles_ = header.Has(kReticle);
    has_dx_ = header.Has(kDx);
    has_dy_ = header.Has(kDy);
    has_ids_ = header.Has(kId);
    if (has_reticles_ != table_.has_angles || !(has_reticles_ || needs_masks_)) {
      return absl::OkStatus();
    }
    return InvalidLine(header.line(), "the header must have either a reticle or an angle column",
                       table_.has_angles ? ", not both" : ", unless there is only one reticle");
  }

  absl::Status TakeRow(const TableRow& cells) override {
    SampleRow row = {.line = cells.line()};
    if (table_.has_frames) {
      RETICLE_ASSIGN_OR_RETURN(row.frame, cells.Index(kFrame));
    }
    if (table_.has_angles) {
      RETICLE_ASSIGN_OR_RETURN(row.angle, cells.Number(kAngle));
    } else if (has_reticles_) {
      RETICLE_ASSIGN_OR_RETURN(row.reticle, cells.Index(kReticle, INT32_MAX));
    }
    if (has_dx_) RETICLE_RETURN_IF_ERROR(ReadOffset(cells, kDx, row.offset.dx));
    if (has_dy_) RETICLE_RETURN_IF_ERROR(ReadOffset(cells, kDy, row.offset.dy));
    if (has_ids_) RETICLE_RETURN_IF_ERROR(AddId(cells));
    table_.rows.push_back(row);
    const absl::Status status = check_ ? check_(CountRow(row.frame)) : absl::OkStatus();
    return status.ok() ? status : Within(absl::StrCat("line ", row.line), status);
  }

  SampleTable Finish() && { return std::move(table_); }

 private:
  absl::Status AddId(const TableRow& cells) {
    // The output repeats the id, and such a character could steer a terminal.
    if (std::ranges::any_of(cells.Cell(kId), absl::ascii_iscntrl)) {
      return cells.Refuse(kId, "holds a tab or another control character");
    }
    // A spreadsheet's row of totals would otherwise pass for a sample.
    if (absl::EqualsIgnoreCase(cells.Cell(kId), "total")) {
      return cells.Refuse(kId, "may mark a row of totals: delete the line, or give it another id");
    }
    table_.ids.push_back(absl::StrReplaceAll(cells.Cell(kId), {{"\"\"", "\""}}));
    return absl::OkStatus();
  }

  // Returns the frame's rows so far. Memory is bounded, so with very many frames it may fall short.
  int64_t CountRow(int64_t frame) {
    constexpr size_t kMostFrames = 1 << 16;
    if (rows_of_frame_.size() == kMostFrames && !rows_of_frame_.contains(frame))
      rows_of_frame_.clear();
    return ++rows_of_frame_[frame];
  }

  static absl::Status ReadOffset(const TableRow& cells, SampleColumn column, double& offset) {
    RETICLE_ASSIGN_OR_RETURN(const double value, cells.Number(column));
    if (std::abs(value) > INT32_MAX) return cells.Refuse(column, "is too large");
    offset = value == 0 ? 0 : value;  // This keeps -0 out of messages.
    return absl::OkStatus();
  }

  const CheckRowCount check_;
  const bool needs_masks_;
  SampleTable table_;
  bool has_reticles_ = false;
  bool has_ids_ = false;
  bool has_dx_ = false;
  bool has_dy_ = false;
  std::unordered_map<int64_t, int64_t> rows_of_frame_;
};

}  // namespace

absl::StatusOr<SampleTable> ReadSampleTable(const std::filesystem::path& path,
                                            const CheckRowCount& check, bool has_one_reticle) {
  SampleTableBuilder builder(check, /*needs_masks=*/!has_one_reticle);
  RETICLE_RETURN_IF_ERROR(ReadTable(path, SampleTableBuilder::kSamples, builder));
  return std::move(builder).Finish();
}

absl::StatusOr<std::vector<SampleRow>> ReadOffsetTable(const std::filesystem::path& path) {
  SampleTableBuilder builder(nullptr, /*needs_masks=*/false);
  RETICLE_RETURN_IF_ERROR(ReadTable(path, SampleTableBuilder::kOffsets, builder));
  SampleTable table = std::move(builder).Finish();
  for (int64_t i = 0; i < std::ssize(table.rows) && !table.has_frames; ++i) table.rows[i].frame = i;
  return std::move(table.rows);
}

}  // namespace reticle::formats
