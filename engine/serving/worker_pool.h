#ifndef RETICLE_ENGINE_SERVING_WORKER_POOL_H_
#define RETICLE_ENGINE_SERVING_WORKER_POOL_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "util/mutex.h"

namespace reticle::engine {

// Threads for tasks that may block, so that gRPC's threads and the lanes' never do. Thread-safe.
class WorkerPool {
 public:
  explicit WorkerPool(int threads);
  // Waits until all the tasks that have been posted have run.
  ~WorkerPool();

  void Post(std::function<void()> task);

 private:
  std::function<void()> Next();

  Mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_WORKER_POOL_H_
