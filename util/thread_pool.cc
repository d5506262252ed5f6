// Callers list their loops, and idle helpers join the oldest and take its numbers one by one.
#include "util/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "absl/cleanup/cleanup.h"
#include "util/float_environment.h"

namespace reticle {

struct ThreadPool::Loop {
  int64_t count;
  absl::FunctionRef<void(int64_t)> body;
  std::atomic<int64_t> next = 0;
  int helpers = 0;  // Guarded by the pool's mutex.

  std::atomic_flag failed = {};
  std::exception_ptr failure = nullptr;  // Written by the thread that sets `failed`.

  void Work() {
    const StandardFloatEnvironment environment;
    try {
      for (int64_t i = next++; i < count; i = next++) body(i);
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  }
};

ThreadPool::ThreadPool(int helpers) {
  // If a helper cannot be started, those before it are joined, and so must be told to end.
  absl::Cleanup unless_all_started = [this] { Stop(); };
  for (int i = 0; i < helpers; ++i) helpers_.emplace_back([this] { Help(); });
  std::move(unless_all_started).Cancel();
}

ThreadPool::~ThreadPool() { Stop(); }

void ThreadPool::Stop() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  loop_added_.notify_all();
}

void ThreadPool::ForEach(int64_t count, absl::FunctionRef<void(int64_t)> body) {
  Loop loop{count, body};
  const int64_t wanted = std::min<int64_t>(count - 1, std::ssize(helpers_));
  wanted > 0 ? Share(loop, wanted) : loop.Work();
  if (loop.failure != nullptr) std::rethrow_exception(loop.failure);
}

void ThreadPool::Share(Loop& loop, int64_t wanted) {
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
