#include "engine/serving/worker_pool.h"

namespace reticle::engine {

WorkerPool::WorkerPool(int threads) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this] {
      while (const std::function<void()> task = Next()) task();
    });
  }
}

WorkerPool::~WorkerPool() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void WorkerPool::Post(std::function<void()> task) {
  const MutexLock lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

std::function<void()> WorkerPool::Next() {
  MutexLock lock(mutex_);
  while (tasks_.empty() && !stopping_) lock.Wait(changed_);
  if (tasks_.empty()) return nullptr;
  std::function<void()> task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

}  // namespace reticle::engine
