#include "formats/output/signal_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <utility>
#include <vector>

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

class CsvSignal final : public SignalWriter {
 public:
  using SignalWriter::SignalWriter;

  absl::Status Expect(std::span<const FrameRun> signal) override {
    constexpr absl::string_view kShortestRow = "0,0,0\n";
    return file().Reserve(SignalBytes(signal, kShortestRow.size()));
  }

  absl::Status Add(int64_t frame, std::span<const double> radiances) override {
    rows_.clear();
    for (size_t sample = 0; sample < radiances.size(); ++sample) {
      std::array<char, 32> digits;
      const char* end = std::to_chars(digits.begin(), digits.end(), radiances[sample]).ptr;
      absl::StrAppend(&rows_, frame, ",", sample, ",",
                      absl::string_view(digits.data(), end - digits.data()), "\n");
    }
    // A frame is one Append, so that a failed run leaves whole frames on standard output.
    return file().Append(rows_);
  }

 private:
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
    int64_t place = 0;
    for (const int64_t length : leading_axes_) {
      place = place * length + frame % length;
      frame /= length;
    }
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
                                                             bool first_axis_fastest) {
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
  RETICLE_RETURN_IF_ERROR(file.Append("frame,sample,radiance\n"));
  return std::make_unique<CsvSignal>(std::move(file));
}

}  // namespace reticle::formats
