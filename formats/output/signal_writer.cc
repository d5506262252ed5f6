#include "formats/output/signal_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "formats/errors.h"
#include "formats/npy_header.h"
#include "formats/output_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Returns the size of a signal at `each` bytes for a sample, capped at 4 EiB.
int64_t SignalBytes(std::span<const FrameRun> signal, int each) {
  long double bytes = 0;
  for (const FrameRun& run : signal)
    bytes += static_cast<long double>(run.frames) * run.samples * each;
  return static_cast<int64_t>(std::min(bytes, 0x1p62L));
}

// Returns a cell that holds the text. An apostrophe keeps a spreadsheet from taking it as a
// formula.
std::string CsvTextCell(const std::string& text) {
  const bool is_number = text.find_first_not_of("0123456789.", 1) == std::string::npos;
  const bool is_formula =
      text.find_first_of("=@") == 0 || (text.find_first_of("+-") == 0 && !is_number);
  std::string cell = is_formula ? "'" + text : text;
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  return absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
}

class CsvSignal final : public SignalWriter {
 public:
  CsvSignal(OutputFile file, IdsOfFrame ids)
      : SignalWriter(std::move(file)), ids_(std::move(ids)) {}

  absl::Status Expect(std::span<const FrameRun> signal) override {
    constexpr absl::string_view kShortestRow = "0,0,0\n";
    return file().Reserve(SignalBytes(signal, kShortestRow.size()));
  }

  absl::Status Add(int64_t frame, std::span<const double> radiances) override {
    rows_.clear();
    const std::span<const std::string> ids = ids_ ? ids_(frame) : std::span<const std::string>();
    for (size_t sample = 0; sample < radiances.size(); ++sample) {
      std::array<char, 32> digits;
      const char* end = std::to_chars(digits.begin(), digits.end(), radiances[sample]).ptr;
      absl::StrAppend(&rows_, frame, ",", sample, ",",
                      absl::string_view(digits.data(), end - digits.data()));
      if (ids_) absl::StrAppend(&rows_, ",", CsvTextCell(ids[sample]));
      rows_ += '\n';
    }
    // A frame is one Append, so that a failed run leaves whole frames on standard output.
    return file().Append(rows_);
  }

 private:
  const IdsOfFrame ids_;
  std::string rows_;
};

std::string NpySignalHeader(std::vector<int64_t> shape, const FrameRun& rows) {
  if (shape.empty()) shape = {rows.frames};
  shape.push_back(rows.samples);
  return NpyFloatHeader(sizeof(double), shape);
}

class NpySignal final : public SignalWriter {
 public:
  NpySignal(OutputFile file, std::vector<int64_t> leading_axes, bool first_axis_fastest)
      : SignalWriter(std::move(file)),
        leading_axes_(std::move(leading_axes)),
        is_in_order_(!first_axis_fastest ||
                     std::ssize(leading_axes_) - std::ranges::count(leading_axes_, 1) < 2),
        header_bytes_(std::ssize(NpySignalHeader(leading_axes_, {}))) {}

  absl::Status Expect(std::span<const FrameRun> signal) override {
    FrameRun rows;
    for (const FrameRun& run : signal) RETICLE_RETURN_IF_ERROR(Extend(rows, run));
    return file().Reserve(SignalBytes(signal, sizeof(double)));
  }

  absl::Status Add(int64_t frame, std::span<const double> radiances) override {
    RETICLE_RETURN_IF_ERROR(Extend(rows_, {frame, 1, std::ssize(radiances)}));
    const std::span row = std::as_bytes(radiances);
    if (is_in_order_) return file().Append(row);
    const int64_t place = WithAxesReversed(frame, leading_axes_);
    return file().WriteAt(header_bytes_ + place * std::ssize(row), row);
  }

 private:
  absl::Status Extend(FrameRun& rows, const FrameRun& more) {
    constexpr absl::string_view kHint = ", and .npy needs equal rows: write CSV (.csv) instead";
    if (more.first != rows.frames) {
      return Invalid(file().name(), ": frame ", rows.frames, " has no samples", kHint);
    }
    if (rows.frames == 0) rows.samples = more.samples;
    if (more.samples != rows.samples) {
      return Invalid(file().name(), ": frame ", more.first, " has ", more.samples,
                     " samples where frame 0 has ", rows.samples, kHint);
    }
    rows.frames += more.frames;
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    const std::string header = NpySignalHeader(leading_axes_, rows_);
    return file().WriteAt(0, std::as_bytes(std::span(header)));
  }

  const std::vector<int64_t> leading_axes_;
  const bool is_in_order_;  // Whether the frames come in the order of the file.
  const int64_t header_bytes_;
  FrameRun rows_;
};

}  // namespace

int64_t WithAxesReversed(int64_t index, std::span<const int64_t> axes) {
  int64_t reversed = 0;
  for (const int64_t length : axes) {
    reversed = reversed * length + index % length;
    index /= length;
  }
  return reversed;
}

absl::Status SignalWriter::Commit() {
  RETICLE_RETURN_IF_ERROR(Finish());
  return file_.Commit();
}

absl::Status SignalWriter::CommitTogether(std::span<const std::unique_ptr<SignalWriter>> writers) {
  std::vector<OutputFile*> files;
  for (const auto& writer : writers) {
    RETICLE_RETURN_IF_ERROR(writer->Finish());
    files.push_back(&writer->file_);
  }
  return OutputFile::CommitTogether(files);
}

absl::StatusOr<std::unique_ptr<SignalWriter>> OpenSignalFile(const std::filesystem::path& path,
                                                             std::vector<int64_t> leading_axes,
                                                             bool first_axis_fastest,
                                                             IdsOfFrame ids) {
  const std::string suffix = SuffixOf(path);
  if (path != "-" && suffix != ".csv" && suffix != ".npy") {
    return Invalid(path.string(),
                   ": a signal goes to a .csv or .npy file, or - for standard output");
  }
  RETICLE_ASSIGN_OR_RETURN(OutputFile file,
                           path == "-" ? OutputFile::StandardOutput() : OutputFile::Create(path));
  if (suffix == ".npy") {
    RETICLE_RETURN_IF_ERROR(file.Append(NpySignalHeader(leading_axes, {})));
    return std::make_unique<NpySignal>(std::move(file), std::move(leading_axes),
                                       first_axis_fastest);
  }
  RETICLE_RETURN_IF_ERROR(file.Append(absl::StrCat("frame,sample,radiance", ids ? ",id\n" : "\n")));
  return std::make_unique<CsvSignal>(std::move(file), std::move(ids));
}

}  // namespace reticle::formats
