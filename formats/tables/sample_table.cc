#include "formats/tables/sample_table.h"

#include <cmath>
#include <unordered_map>

#include "formats/errors.h"
#include "formats/tables/table_reader.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr const char* kSampleColumns[] = {"frame", "reticle", "angle", "dx", "dy"};
constexpr TableKind kSampleTable = {kSampleColumns,
                                    "the columns are frame, reticle or angle, dx and dy"};

class SampleTableBuilder final : public TableVisitor {
 public:
  explicit SampleTableBuilder(const CheckRowCount& check) : check_(check) {}

  absl::Status TakeHeader(const TableHeader& header) override {
    table_.has_frames = header.Has(kFrame);
    table_.has_angles = header.Has(kAngle);
    has_dx_ = header.Has(kDx);
    has_dy_ = header.Has(kDy);
    if (header.Has(kReticle) != table_.has_angles) return absl::OkStatus();
    return InvalidLine(header.line(), "the header must have either a reticle or an angle column",
                       table_.has_angles ? ", not both" : "");
  }

  absl::Status TakeRow(const TableRow& cells) override {
    SampleRow row = {.line = cells.line()};
    if (table_.has_frames) {
      RETICLE_ASSIGN_OR_RETURN(row.frame, cells.Index(kFrame));
    }
    if (table_.has_angles) {
      RETICLE_ASSIGN_OR_RETURN(row.angle, cells.Number(kAngle));
    } else {
      RETICLE_ASSIGN_OR_RETURN(row.reticle, cells.Index(kReticle, INT32_MAX));
    }
    if (has_dx_) RETICLE_RETURN_IF_ERROR(ReadOffset(cells, kDx, row.offset.dx));
    if (has_dy_) RETICLE_RETURN_IF_ERROR(ReadOffset(cells, kDy, row.offset.dy));
    table_.rows.push_back(row);
    const absl::Status status = check_ ? check_(CountRow(row.frame)) : absl::OkStatus();
    return status.ok() ? status : Within(absl::StrCat("line ", row.line), status);
  }

  SampleTable Finish() && { return std::move(table_); }

 private:
  enum SampleColumn { kFrame, kReticle, kAngle, kDx, kDy };  // These index kSampleColumns.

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

  const CheckRowCount& check_;
  SampleTable table_;
  bool has_dx_ = false;
  bool has_dy_ = false;
  std::unordered_map<int64_t, int64_t> rows_of_frame_;
};

}  // namespace

absl::StatusOr<SampleTable> ReadSampleTable(const std::filesystem::path& path,
                                            const CheckRowCount& check) {
  SampleTableBuilder builder(check);
  RETICLE_RETURN_IF_ERROR(ReadTable(path, kSampleTable, builder));
  return std::move(builder).Finish();
}

}  // namespace reticle::formats
