// Makes `reticle` print the cause and exit with 1, from whichever thread finds out, when it runs
// out of memory or threads or a mapped file fails. There is nothing to clean up, since an output
// has no name until it is complete.
#ifndef RETICLE_CLI_FATAL_ERRORS_H_
#define RETICLE_CLI_FATAL_ERRORS_H_

namespace reticle::cli {

// Call this from main(), before there is a second thread.
void InstallFatalErrorHandlers();

}  // namespace reticle::cli

#endif  // RETICLE_CLI_FATAL_ERRORS_H_
