#include "core/thread_pool.h"

#include <algorithm>
#include <atomic>

#include "core/float_environment.h"

namespace reticle {

struct ThreadPool::Loop {
  int64_t count;
  absl::FunctionRef<void(int64_t)> body;
  std::atomic<int64_t> next = 0;
  int helpers = 0;  // Guarded by the pool's mutex.

  void Work() {
    const StandardFloatEnvironment environment;
    for (int64_t i = next++; i < count; i = next++) body(i);
  }
};

ThreadPool::ThreadPool(int helpers) {
  for (int i = 0; i < helpers; ++i) helpers_.emplace_back([this] { Help(); });
}

ThreadPool::~ThreadPool() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  loop_added_.notify_all();
}

void ThreadPool::ForEach(int64_t count, absl::FunctionRef<void(int64_t)> body) {
  Loop loop{count, body};
  const int64_t wanted = std::min<int64_t>(count - 1, std::ssize(helpers_));
  if (wanted <= 0) {
    loop.Work();
    return;
  }
  {
    const MutexLock lock(mutex_);
    loops_.push_back(&loop);
  }
  for (int64_t i = 0; i < wanted; ++i) loop_added_.notify_one();
  loop.Work();
  MutexLock lock(mutex_);
  std::erase(loops_, &loop);
  while (loop.helpers > 0) lock.Wait(helper_left_);
}

ThreadPool::Loop* ThreadPool::Join() {
  MutexLock lock(mutex_);
  while (loops_.empty() && !stopping_) lock.Wait(loop_added_);
  if (loops_.empty()) return nullptr;
  ++loops_.front()->helpers;
  return loops_.front();
}

void ThreadPool::Help() {
  while (Loop* loop = Join()) {
    loop->Work();
    const MutexLock lock(mutex_);
    std::erase(loops_, loop);
    if (--loop->helpers == 0) helper_left_.notify_all();
  }
}

}  // namespace reticle
