// Reads the weights that `reticle adjoint --signal` names: a table, a matrix in text, or an array.
#ifndef RETICLE_CLI_COMMANDS_SIGNAL_FILE_H_
#define RETICLE_CLI_COMMANDS_SIGNAL_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/image_stack.h"
#include "formats/input_file.h"
#include "formats/tables/signal_table.h"

namespace reticle::cli {

class SignalFile {
 public:
  // `samples` is how many the first frame has. One column of so many weights is one frame.
  static absl::StatusOr<SignalFile> Open(const std::string& name, int64_t samples);

  const std::string& name() const { return name_; }
  const std::vector<formats::FileSnapshot>& snapshots() const { return snapshots_; }

  // The axes that an array's frames lie along, if it has several that are longer than 1.
  const std::vector<int64_t>& leading_axes() const { return leading_axes_; }
  // Whether Read goes through those with the first fastest, as it does for MATLAB's files.
  bool first_axis_fastest() const { return rows_ && rows_->info().first_axis_fastest; }

  // Gives each frame's weights in turn, from the first. It holds few frames at a time, and refuses
  // a weight that is not finite. Errors name the file, but those of `take` are returned as they
  // are.
  absl::Status Read(formats::TakeSignalFrame take);

 private:
  SignalFile() = default;

  absl::Status CheckRowLength() const;
  absl::Status ReadRows(formats::TakeSignalFrame take);

  std::string name_;
  int64_t samples_ = 0;
  std::vector<formats::FileSnapshot> snapshots_;
  std::vector<int64_t> leading_axes_;
  // Exactly one of these two is set. Each of the stack's images is one row of a matrix or an array.
  std::optional<formats::InputFile> table_;
  std::unique_ptr<formats::ImageStack> rows_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_SIGNAL_FILE_H_
