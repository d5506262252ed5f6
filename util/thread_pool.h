// A parallel for: threads that help callers through loops. Any number may use one pool at once.
#ifndef RETICLE_UTIL_THREAD_POOL_H_
#define RETICLE_UTIL_THREAD_POOL_H_

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "util/mutex.h"

namespace reticle {

// Work smaller than this is done by the caller alone: it would be over before a helper had woken.
inline constexpr int64_t kMinTaskProducts = 1 << 17;

class ThreadPool {
 public:
  explicit ThreadPool(int helpers);
  ~ThreadPool();

  // Counts the helpers and one caller.
  int64_t threads() const { return std::ssize(helpers_) + 1; }

  // How much of `work` multiplications to put in each task. Larger tasks share more of their reads,
  // and several for each thread even out their speeds.
  int64_t WorkPerTask(int64_t work) const {
    return std::max(kMinTaskProducts, helpers_.empty() ? work : work / threads() / 4);
  }

  // Calls `body` once for each of 0 to count - 1, on this thread and any idle helpers, in the
  // standard floating-point environment, and returns when all are done. An exception on any of
  // them, such as std::bad_alloc, ends the loop, and is thrown again here.
  void ForEach(int64_t count, absl::FunctionRef<void(int64_t)> body);

  // As ForEach, but calls `body(first, end)` for consecutive ranges of up to `step` numbers.
  void ForEachRange(int64_t count, int64_t step, absl::FunctionRef<void(int64_t, int64_t)> body) {
    ForEach((count + step - 1) / step,
            [&](int64_t i) { body(i * step, std::min(count, (i + 1) * step)); });
  }

 private:
  struct Loop;

  // Works through the loop with up to `wanted` helpers.
  void Share(Loop& loop, int64_t wanted);
  void Stop();
  void Help();
  Loop* Join();

  Mutex mutex_;
  std::condition_variable loop_added_;
  std::condition_variable helper_left_;
  std::vector<Loop*> loops_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace reticle

#endif  // RETICLE_UTIL_THREAD_POOL_H_
