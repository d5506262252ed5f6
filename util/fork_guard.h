// Keeps fork() from copying a library's locks while another thread holds them.
#ifndef RETICLE_UTIL_FORK_GUARD_H_
#define RETICLE_UTIL_FORK_GUARD_H_

#include <pthread.h>

#include <atomic>
#include <thread>

namespace reticle {

// While a guard exists, a fork() on any other thread waits. Hold one around calls to a library that
// takes global locks and does not release them in a child, as OpenSSL does. Its holder must not
// wait for another thread, and must not fork. Any number may exist at once, and they may nest.
class ForkGuard {
 public:
  ForkGuard() {
    if (depth_++ > 0) return;
    for (++holders_; forks_ > 0; ++holders_) {
      --holders_;
      while (forks_ > 0) std::this_thread::yield();
    }
  }
  ~ForkGuard() {
    if (--depth_ == 0) --holders_;
  }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;

  // Differs between a process and every process that it was forked from. It is quicker than getpid.
  static int generation() { return generation_; }

 private:
  static void BeforeFork() {
    ++forks_;
    while (holders_ > 0) std::this_thread::yield();
  }
  static void InParent() { --forks_; }
  static void InChild() {
    holders_ = forks_ = 0;
    ++generation_;
  }

  static inline thread_local int depth_ = 0;
  static inline std::atomic<int> holders_ = 0;  // Threads that have a guard.
  static inline std::atomic<int> forks_ = 0;    // Threads that are in fork().
  static inline std::atomic<int> generation_ = 0;
  // These are registered as the program loads, so BeforeFork runs after the handlers that are
  // registered later. Those may therefore take a lock under which a guard is made.
  static inline const int registered_ = pthread_atfork(BeforeFork, InParent, InChild);
};

}  // namespace reticle

#endif  // RETICLE_UTIL_FORK_GUARD_H_
