// Writes the radiances of a run as CSV, as .npy or as a plot.
#ifndef RETICLE_FORMATS_OUTPUT_SIGNAL_WRITER_H_
#define RETICLE_FORMATS_OUTPUT_SIGNAL_WRITER_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/output_file.h"
#include "formats/plot/plot_plan.h"

namespace reticle::formats {

// Frames with successive numbers, and the same number of samples each.
struct FrameRun {
  int64_t first = 0;
  int64_t frames = 0;
  int64_t samples = 0;
};

// Converts an index that counts with the first axis fastest to one that has the last fastest.
int64_t WithAxesReversed(int64_t index, std::span<const int64_t> axes);

// Returns the names that the user has given to a frame's samples, one for each.
using IdsOfFrame = std::function<std::span<const std::string>(int64_t frame)>;

// Takes a signal of any length in constant memory. A file appears, or replaces an older one, only
// when it is committed.
class SignalWriter {
 public:
  explicit SignalWriter(OutputFile file) : file_(std::move(file)) {}
  virtual ~SignalWriter() = default;

  // Given all the frames to come, refuses at once a signal that the format or the disk cannot hold.
  virtual absl::Status Expect(std::span<const FrameRun> /*signal*/) { return absl::OkStatus(); }

  // Frames come in rising order, and may skip numbers.
  virtual absl::Status Add(int64_t frame, std::span<const double> radiances) = 0;

  absl::Status Commit();
  // Commits all the writers' files, or none.
  static absl::Status CommitTogether(std::span<const std::unique_ptr<SignalWriter>> writers);

 protected:
  OutputFile& file() { return file_; }

 private:
  // Writes what had to wait for the last frame.
  virtual absl::Status Finish() { return absl::OkStatus(); }

  OutputFile file_;
};

// Opens a .csv or .npy file, or CSV on standard output if the path is "-". An .npy file refuses a
// frame that skips a number or differs in length. Its frames lie along `leading_axes`, if any are
// given, and it must then get them all. Only CSV has a column for `ids`. A closed pipe is an error
// if SIGPIPE is ignored.
absl::StatusOr<std::unique_ptr<SignalWriter>> OpenSignalFile(const std::filesystem::path& path,
                                                             std::vector<int64_t> leading_axes = {},
                                                             bool first_axis_fastest = false,
                                                             IdsOfFrame ids = {});

// Opens an .svg file, in which the signal is plotted.
absl::StatusOr<std::unique_ptr<SignalWriter>> OpenSignalPlot(const std::filesystem::path& path,
                                                             const PlotPlan& plan = {});

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_OUTPUT_SIGNAL_WRITER_H_
