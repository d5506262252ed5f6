// Where radiances go.
#ifndef RETICLE_FORMATS_SIGNAL_WRITER_H_
#define RETICLE_FORMATS_SIGNAL_WRITER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "absl/status/statusor.h"

namespace reticle::formats {

// Takes a signal of any length in constant memory. A file appears, or replaces an older one, only
// at Commit.
class SignalWriter {
 public:
  virtual ~SignalWriter() = default;

  // Frames come in rising order, and may skip numbers.
  virtual absl::Status Add(int64_t frame, std::span<const double> radiances) = 0;
  virtual absl::Status Commit() = 0;
};

// A .csv or .npy file, or CSV on standard output if the path is "-". For .npy, Add refuses a frame
// that skips a number or differs in length. A closed pipe is an error if SIGPIPE is ignored.
absl::StatusOr<std::unique_ptr<SignalWriter>> OpenSignalFile(const std::filesystem::path& path);

// An .svg drawing.
absl::StatusOr<std::unique_ptr<SignalWriter>> OpenSignalPlot(const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_SIGNAL_WRITER_H_
