// std::mutex with Clang's lock annotations. Abseil's mutex has them too, but ThreadSanitizer
// cannot see into a packaged Abseil.
#ifndef RETICLE_UTIL_MUTEX_H_
#define RETICLE_UTIL_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace reticle {

class ABSL_LOCKABLE Mutex {
 private:
  friend class MutexLock;
  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex.mutex_) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;

  // A wait may end spuriously, so call it in a loop.
  void Wait(std::condition_variable& condition) { condition.wait(lock_); }

  // Returns false once the deadline has passed.
  bool WaitUntil(std::condition_variable& condition,
                 std::chrono::steady_clock::time_point deadline) {
    return condition.wait_until(lock_, deadline) == std::cv_status::no_timeout;
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace reticle

#endif  // RETICLE_UTIL_MUTEX_H_
