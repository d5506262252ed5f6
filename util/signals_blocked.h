#ifndef RETICLE_UTIL_SIGNALS_BLOCKED_H_
#define RETICLE_UTIL_SIGNALS_BLOCKED_H_

#include <pthread.h>

#include <csignal>

namespace reticle {

// Blocks every signal on this thread while it exists. A thread that is started meanwhile inherits
// that, and so leaves signals to the host program's own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace reticle

#endif  // RETICLE_UTIL_SIGNALS_BLOCKED_H_
