#ifndef RETICLE_ENGINE_SERVING_SCHEDULER_H_
#define RETICLE_ENGINE_SERVING_SCHEDULER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <thread>
#include <vector>

#include "core/backend.h"
#include "engine/jobs/job.h"
#include "engine/resources.h"
#include "engine/serving/load_meter.h"
#include "util/mutex.h"

namespace reticle::engine {

// Runs the frames of many sessions as batches, on a thread for each lane. There is no timer: a free
// lane takes what has arrived, a turn from each session in rotation, so a large frame or a
// stack runs in slices between everyone else's. Sessions that wait for one small frame have a
// rotation of their own, which gets every other batch, so a crowd with large frames delays them by
// one batch and not by one turn each. A session is in one batch at a time. Thread-safe.
class Scheduler {
 public:
  // Takes back each job of one queue, in order, on a lane's thread and with no lock held. `ran` is
  // false if the queue was cancelled or the device has failed.
  using Done = std::function<void(Job job, bool ran)>;
  struct Queue;

  Scheduler(Resources& resources, std::vector<std::unique_ptr<Lane>> lanes);
  // Every job must have been handed back.
  ~Scheduler();

  // The sizes for which a job must be prepared: a slice is a turn.
  SliceSizes slice_sizes() const { return {turn_work_, turn_work_}; }

  static std::shared_ptr<Queue> NewQueue(Done done);

  // `arrived` is when the job's frame reached the node.
  void Submit(const std::shared_ptr<Queue>& queue, Job job, Time arrived);

  // Hands the queue's jobs back as soon as the device is not using them.
  void Cancel(Queue& queue);

  // Jobs submitted and not yet handed back.
  int64_t depth() const;
  // The bytes of their pixels.
  int64_t backlog() const { return backlog_.load(std::memory_order_relaxed); }
  LoadMeter::LaneTimes lane_times();

 private:
  struct Waiting;
  struct Round;

  struct Runner {
    std::unique_ptr<Lane> lane;
    std::condition_variable wake;
    bool woken = false;  // Guarded by mutex_.
    std::jthread thread;
  };

  // Puts a session that has jobs at the back of its rotation.
  void Enqueue(std::shared_ptr<Queue> queue) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasWork() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return !small_.empty() || !large_.empty();
  }
  void Run(Runner& runner);
  // Waits for work, and fills the round. Returns false if the scheduler is stopping.
  bool Gather(Runner& runner, Round& round);
  void TakeTurn(std::shared_ptr<Queue> queue, Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void HandBack(Round& round, Time started, Duration taken);
  // If there is work for an idle runner, returns one, to be notified once the lock is free.
  Runner* PickIdle() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Resources& resources_;
  const int64_t turn_work_;
  const int64_t batch_work_;
  const Options& options_;
  std::atomic<int64_t> backlog_ = 0;
  std::atomic<Duration::rep> time_in_batches_ = 0;

  mutable Mutex mutex_;
  // The two rotations, and which of them the latest batch came from.
  std::deque<std::shared_ptr<Queue>> small_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::shared_ptr<Queue>> large_ ABSL_GUARDED_BY(mutex_);
  bool ran_small_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<Runner*> idle_ ABSL_GUARDED_BY(mutex_);  // The last has the warmest caches.
  int waking_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t depth_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::list<Runner> runners_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_SCHEDULER_H_
