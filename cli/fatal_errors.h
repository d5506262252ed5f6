// What `reticle` does when the process runs out of memory or threads. Where it cannot go on, it
// says so and exits with 1 at once, from whichever thread found out. There is nothing to clean up,
// since an output has no name until it is complete. The same goes for a mapped file that fails.
#ifndef RETICLE_CLI_FATAL_ERRORS_H_
#define RETICLE_CLI_FATAL_ERRORS_H_

namespace reticle::cli {

// Only main() calls it, before there is a second thread.
void InstallFatalErrorHandlers();

}  // namespace reticle::cli

#endif  // RETICLE_CLI_FATAL_ERRORS_H_
