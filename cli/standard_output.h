// Detects and reports failures to write to standard output.
#ifndef RETICLE_CLI_STANDARD_OUTPUT_H_
#define RETICLE_CLI_STANDARD_OUTPUT_H_

#include "absl/status/status.h"

namespace reticle::cli {

// Makes a closed pipe, or a file past `ulimit -f`, an error and not a fatal signal, and has
// std::cout remember the cause of its first error. Call this from main(), before opening any file.
void PrepareOutputs();

// Returns an error if anything written to std::cout so far has been lost.
absl::Status FlushStandardOutput();

}  // namespace reticle::cli

#endif  // RETICLE_CLI_STANDARD_OUTPUT_H_
