#include <array>
#include <charconv>
#include <string>
#include <utility>

#include "formats/errors.h"
#include "formats/npy_header.h"
#include "formats/output_file.h"
#include "formats/signal_writer.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

class CsvSignal final : public SignalWriter {
 public:
  explicit CsvSignal(OutputFile file) : file_(std::move(file)) {}

  absl::Status Add(int64_t frame, std::span<const double> radiances) override {
    rows_.clear();
    for (size_t sample = 0; sample < radiances.size(); ++sample) {
      std::array<char, 32> digits;
      const char* end = std::to_chars(digits.begin(), digits.end(), radiances[sample]).ptr;
      absl::StrAppend(&rows_, frame, ",", sample, ",",
                      absl::string_view(digits.data(), end - digits.data()), "\n");
    }
    // In one piece, so that a run that fails leaves whole frames on standard output.
    return file_.Append(rows_);
  }

  absl::Status Commit() override { return file_.Commit(); }

 private:
  OutputFile file_;
  std::string rows_;
};

class NpySignal final : public SignalWriter {
 public:
  explicit NpySignal(OutputFile file) : file_(std::move(file)) {}

  absl::Status Add(int64_t frame, std::span<const double> radiances) override {
    constexpr absl::string_view kHint = ", and .npy needs equal rows: write CSV (.csv) instead";
    if (frame != frames_) {
      return Invalid(file_.name(), ": frame ", frames_, " has no samples", kHint);
    }
    if (frames_ == 0) samples_ = std::ssize(radiances);
    if (std::ssize(radiances) != samples_) {
      return Invalid(file_.name(), ": frame ", frame, " has ", radiances.size(),
                     " samples where frame 0 has ", samples_, kHint);
    }
    ++frames_;
    return file_.Append(std::as_bytes(radiances));
  }

  absl::Status Commit() override {
    RETICLE_RETURN_IF_ERROR(
        file_.OverwriteStart(NpyFloatHeader(sizeof(double), {frames_, samples_})));
    return file_.Commit();
  }

 private:
  OutputFile file_;
  int64_t frames_ = 0;
  int64_t samples_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SignalWriter>> OpenSignalFile(const std::filesystem::path& path) {
  const std::string suffix = SuffixOf(path);
  if (path != "-" && suffix != ".csv" && suffix != ".npy") {
    return Invalid(path.string(),
                   ": a signal goes to a .csv or .npy file, or - for standard output");
  }
  RETICLE_ASSIGN_OR_RETURN(OutputFile file,
                           path == "-" ? OutputFile::StandardOutput() : OutputFile::Create(path));
  if (suffix == ".npy") {
    RETICLE_RETURN_IF_ERROR(file.Append(NpyFloatHeader(sizeof(double), {0, 0})));
    return std::make_unique<NpySignal>(std::move(file));
  }
  RETICLE_RETURN_IF_ERROR(file.Append("frame,sample,radiance\n"));
  return std::make_unique<CsvSignal>(std::move(file));
}

}  // namespace reticle::formats
