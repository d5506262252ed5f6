// Errors in writing to std::cout.
#ifndef RETICLE_CLI_STANDARD_OUTPUT_H_
#define RETICLE_CLI_STANDARD_OUTPUT_H_

#include "absl/status/status.h"

namespace reticle::cli {

// Makes a closed pipe, or a file past `ulimit -f`, an error and not a fatal signal, and has
// std::cout remember the cause of its first error. Only main() calls it, before opening any file.
void PrepareOutputs();

// An error if anything written to std::cout so far has been lost.
absl::Status FlushStandardOutput();

}  // namespace reticle::cli

#endif  // RETICLE_CLI_STANDARD_OUTPUT_H_
