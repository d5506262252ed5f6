// Reads a signal from a table, such as the CSV that `reticle run` writes, a frame at a time.
#ifndef RETICLE_FORMATS_TABLES_SIGNAL_TABLE_H_
#define RETICLE_FORMATS_TABLES_SIGNAL_TABLE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace reticle::formats {

// The weights of one frame.
struct SignalFrame {
  std::span<const double> weights;
  std::optional<int64_t> frame = {};  // Its number, if the file has a column for that.
  int64_t line = 0;                   // The line of a table on which it starts, or else 0.
};

// The weights last until the function returns. Its error ends the reading.
using TakeSignalFrame = absl::FunctionRef<absl::Status(const SignalFrame&)>;

// Whether a text file has the header of such a table. If not, it may be a matrix of weights.
absl::StatusOr<bool> IsSignalTable(const std::filesystem::path& path);

// Gives each frame to `take` in turn. The weights are finite, and any frame numbers rise. A table
// that numbers neither frames nor samples is one frame, or with `has_one_sample`, a frame for each
// row. Errors name the line, but not the file, and those of `take` are returned as they are.
absl::Status ReadSignalTable(const std::filesystem::path& path, bool has_one_sample,
                             TakeSignalFrame take);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_SIGNAL_TABLE_H_
