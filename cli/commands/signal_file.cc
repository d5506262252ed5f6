#include "cli/commands/signal_file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_join.h"
#include "cli/commands/messages.h"
#include "formats/images/identify.h"
#include "formats/images/image_file.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// Returns the file, unpacked if need be, if it is a table.
absl::StatusOr<std::optional<formats::InputFile>> OpenIfTable(const formats::ImageName& name) {
  if (name.labels.value_or(false)) return std::nullopt;
  RETICLE_ASSIGN_OR_RETURN(formats::IdentifiedFile found, formats::Identify(name));
  if (found.format.open != formats::OpenTextMatrix) return std::nullopt;
  RETICLE_ASSIGN_OR_RETURN(const bool is_table, formats::IsSignalTable(found.file.path()));
  if (!is_table) return std::nullopt;
  if (name.shape || !name.axes.empty()) {
    return formats::Invalid("shape= and axes= are for a matrix, and this is a table: to divide it ",
                            "into frames, give it a frame column");
  }
  return std::move(found.file);
}

}  // namespace

absl::StatusOr<SignalFile> SignalFile::Open(const std::string& name, int64_t samples) {
  RETICLE_ASSIGN_OR_RETURN(const formats::ImageName parsed, formats::ParseImageName(name));
  if (parsed.max || parsed.invert || parsed.channel) {
    return formats::Invalid(name, ": max=, invert= and channel= are for images, not a signal");
  }
  SignalFile file;
  file.name_ = name;
  file.samples_ = samples;
  file.snapshots_.emplace_back(parsed.path);
  RETICLE_ASSIGN_OR_RETURN(file.table_, formats::Within(name, OpenIfTable(parsed)));
  if (file.table_) return file;

  RETICLE_ASSIGN_OR_RETURN(
      file.rows_, formats::OpenImageFile(parsed, OpenOptionsFor(formats::ImageRole::kSignal)));
  const formats::StackInfo& info = file.rows_->info();
  file.snapshots_ = info.snapshots;
  const auto is_long = [](int64_t length) { return length > 1; };
  if (std::ranges::count_if(info.leading_axes, is_long) > 1) file.leading_axes_ = info.leading_axes;
  RETICLE_RETURN_IF_ERROR(formats::Within(name, file.CheckRowLength()));
  return file;
}

absl::Status SignalFile::CheckRowLength() const {
  const formats::StackInfo& info = rows_->info();
  const int64_t rows = info.frames;
  const int64_t length = info.shape.width;
  const bool is_column = length == 1 && leading_axes_.empty();
  if (length == samples_ || (is_column && rows == samples_)) return absl::OkStatus();

  const bool is_list = is_column || rows == 1;
  const bool is_text = info.format == "text";
  std::vector<std::string> hints;
  if (rows == samples_ && leading_axes_.empty()) {
    hints.emplace_back("if each column is a frame, add :axes=xy to the name");
    if (is_text) hints.emplace_back("if the first column is labels, add :labels=yes");
    if (is_text && length == 2) {
      hints.emplace_back("if the commas are decimal marks, put the line \"weight\" above them");
    }
  } else if (is_text && is_column && rows == samples_ + 1) {
    hints.emplace_back("if the first is the column's name, add :header=yes to the name");
  } else if (is_text && is_column && rows == samples_ - 1) {
    hints.emplace_back("blank lines are skipped, and so is a first line that is not a number");
  } else if (is_text && length == samples_ + 1) {
    hints.emplace_back("if the first column is labels, add :labels=yes to the name");
  } else if (is_text && is_column && rows % samples_ == 0) {
    hints.push_back(absl::StrCat("if they are ", rows / samples_, " frames, add :shape=1x",
                                 samples_, " to the name"));
  }
  return formats::Invalid("it has ", is_list ? "" : absl::StrCat(rows, " rows of "),
                          Counted(is_column ? rows : length, "weight"), ", but a frame has ",
                          Counted(samples_, "sample"), hints.empty() ? "" : ": ",
                          absl::StrJoin(hints, "; "));
}

absl::Status SignalFile::Read(formats::TakeSignalFrame take) {
  if (rows_) return ReadRows(take);
  absl::Status untaken;
  const absl::Status status = formats::ReadSignalTable(
      table_->path(), /*has_one_sample=*/samples_ == 1,
      [&](const formats::SignalFrame& one) { return untaken = take(one); });
  return untaken.ok() ? formats::Within(name_, status) : untaken;
}

absl::Status SignalFile::ReadRows(formats::TakeSignalFrame take) {
  constexpr int64_t kWeightsAtOnce = 1 << 16;
  const formats::StackInfo& info = rows_->info();
  // A frame is one row, or all the rows of a column.
  const int64_t frames = info.shape.width == samples_ ? info.frames : 1;
  const int64_t at_once = std::max<int64_t>(kWeightsAtOnce / samples_, 1);
  std::vector<double> block;
  for (int64_t first = 0; first < frames; first += at_once) {
    block.resize(std::min(at_once, frames - first) * samples_);
    RETICLE_RETURN_IF_ERROR(
        rows_->ReadAs(PixelType::kFloat64, first, std::as_writable_bytes(std::span(block))));
    const auto bad = std::ranges::find_if_not(block, [](double one) { return std::isfinite(one); });
    if (const int64_t at = bad - block.begin(); bad != block.end()) {
      return formats::Invalid(name_, ": frame ", first + at / samples_, ", sample ", at % samples_,
                              ": the weight is ", *bad, ", not a finite number");
    }
    for (size_t at = 0; at < block.size(); at += samples_) {
      RETICLE_RETURN_IF_ERROR(take({std::span(block).subspan(at, samples_)}));
    }
  }
  return absl::OkStatus();
}

}  // namespace reticle::cli
