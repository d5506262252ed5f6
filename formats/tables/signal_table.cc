#include "formats/tables/signal_table.h"

#include <string>
#include <vector>

#include "formats/errors.h"
#include "formats/tables/table_reader.h"
#include "formats/text_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr const char* kSignalColumns[] = {"frame", "sample", "radiance", "weight", "id"};

class SignalTableReader final : public TableVisitor {
  enum SignalColumn { kFrame, kSample, kRadiance, kWeight, kId };  // These index kSignalColumns.

 public:
  static constexpr TableKind kKind = {
      .columns = kSignalColumns,
      .hint = "the columns are frame, sample, radiance or weight, and id",
      .text_column = kId,
      .may_have_row_labels = true};

  // Tells a header from a title that has one of its words, or from names over a matrix.
  static bool Heads(const TableHeader& header) {
    if (header.delimiter() == ' ' && header.known() < std::ssize(header.names())) return false;
    if (header.Has(kFrame) && header.Has(kSample)) return true;
    if (!header.Has(kRadiance) && !header.Has(kWeight)) return false;
    LineReader below = header.lines();
    return header.names().size() > 1 || !below.Next() ||
           IsRowOfNumbers(SplitCells(below.line(), ';'));
  }

  SignalTableReader(bool has_one_sample, TakeSignalFrame take)
      : has_one_sample_(has_one_sample), take_(take) {}

  absl::Status TakeHeader(const TableHeader& header) override {
    has_frames_ = header.Has(kFrame);
    has_samples_ = header.Has(kSample);
    values_ = header.Has(kRadiance) ? kRadiance : kWeight;
    if (header.Has(kRadiance) != header.Has(kWeight)) return absl::OkStatus();
    return InvalidLine(header.line(), "the header must have either a radiance or a weight column",
                       header.Has(kWeight) ? ", not both" : "");
  }

  absl::Status TakeRow(const TableRow& cells) override {
    std::optional<int64_t> frame;
    std::optional<int64_t> sample;
    if (has_frames_) {
      RETICLE_ASSIGN_OR_RETURN(frame, cells.Index(kFrame));
    }
    if (has_samples_) {
      RETICLE_ASSIGN_OR_RETURN(sample, cells.Index(kSample));
    }
    if (frame < frame_) {
      return cells.Refuse(kFrame, absl::StrCat("follows frame ", *frame_, kSortHint));
    }
    const bool starts_frame = has_frames_    ? frame != frame_
                              : has_samples_ ? sample == 0
                                             : has_one_sample_;
    const int64_t due = starts_frame ? 0 : std::ssize(weights_);
    if (sample.value_or(due) != due) {
      return cells.Refuse(kSample, absl::StrCat("is where sample ", due, " is due: a frame needs ",
                                                "every sample, counted from 0", kSortHint));
    }
    RETICLE_ASSIGN_OR_RETURN(const double weight, cells.Number(values_));
    if (starts_frame) RETICLE_RETURN_IF_ERROR(EndFrame());
    if (weights_.empty()) first_line_ = cells.line();
    frame_ = frame;
    weights_.push_back(weight);
    return absl::OkStatus();
  }

  absl::Status EndFrame() {
    if (weights_.empty()) return absl::OkStatus();
    const absl::Status status = take_({weights_, frame_, first_line_});
    weights_.clear();
    return status;
  }

 private:
  static constexpr char kSortHint[] = "; sort the rows by frame, and then by sample";

  const bool has_one_sample_;
  const TakeSignalFrame take_;
  bool has_frames_ = false;
  bool has_samples_ = false;
  SignalColumn values_ = kRadiance;
  // These describe the frame that is being read.
  std::optional<int64_t> frame_;
  int64_t first_line_ = 0;
  std::vector<double> weights_;
};

}  // namespace

absl::StatusOr<bool> IsSignalTable(const std::filesystem::path& path) {
  constexpr size_t kHeadBytes = 1 << 16;  // No table has so many titles above its header.
  RETICLE_ASSIGN_OR_RETURN(TextFile file, TextFile::Open(path));
  RETICLE_ASSIGN_OR_RETURN(const std::string head, file.ReadLines(kHeadBytes));
  const std::optional<TableHeader> header =
      FindHeader(SignalTableReader::kKind, head, /*is_whole=*/true).value_or(std::nullopt);
  return header && SignalTableReader::Heads(*header);
}

absl::Status ReadSignalTable(const std::filesystem::path& path, bool has_one_sample,
                             TakeSignalFrame take) {
  SignalTableReader reader(has_one_sample, take);
  RETICLE_RETURN_IF_ERROR(VisitTable(path, SignalTableReader::kKind, reader));
  return reader.EndFrame();
}

}  // namespace reticle::formats
