#include "engine/serving/scheduler.h"

#include <pthread.h>

#include <ctime>
#include <utility>

namespace reticle::engine {
namespace {

// A lane copies its batch's pixels on one thread. Past this many bytes, it is faster to leave the
// rest to another lane.
constexpr int64_t kBatchBytes = 2 << 20;
// A lane also delivers its batch's answers one by one, so this bounds how long the last one waits.
constexpr int kBatchSteps = 32;
// A frame is small if so many like it make a turn, and it brings no more pixels than this.
constexpr int64_t kSmallFramesPerTurn = 4;
constexpr int64_t kSmallFrameBytes = 128 << 10;

}  // namespace

struct Scheduler::Waiting {
  Job job;
  Time arrived;
};

// Guarded by the scheduler's mutex, except that a lane uses the jobs of its turn without it.
struct Scheduler::Queue {
  const Done done;
  std::list<Waiting> jobs;
  bool scheduled = false;  // It is in a rotation, or in a batch.
  bool cancelled = false;
};

// One batch, and the turns of the sessions that it holds.
struct Scheduler::Round {
  struct Turn {
    std::shared_ptr<Queue> queue;
    std::list<Waiting> finished;
    Waiting* unfinished = nullptr;  // Still at the front of its queue.
    bool ran = true;
  };

  std::vector<Turn> turns;
  JobBatch batch;
};

Scheduler::Scheduler(Resources& resources, std::vector<std::unique_ptr<Lane>> lanes)
    : resources_(resources),
      turn_work_(resources.backend().info().turn_work),
      batch_work_(resources.backend().info().batch_work),
      options_(resources.options()) {
  for (std::unique_ptr<Lane>& lane : lanes) {
    Runner& runner = runners_.emplace_back();
    runner.lane = std::move(lane);
    runner.thread = std::jthread([this, &runner] { Run(runner); });
  }
}

Scheduler::~Scheduler() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  for (Runner& runner : runners_) runner.wake.notify_one();
  for (Runner& runner : runners_) runner.thread.join();
}

std::shared_ptr<Scheduler::Queue> Scheduler::NewQueue(Done done) {
  return std::make_shared<Queue>(Queue{std::move(done)});
}

void Scheduler::Submit(const std::shared_ptr<Queue>& queue, Job job, Time arrived) {
  backlog_ += job.pixel_bytes();
  std::list<Waiting> arrival;
  arrival.push_back({std::move(job), arrived});
  Runner* idle = nullptr;
  {
    const MutexLock lock(mutex_);
    ++depth_;
    queue->jobs.splice(queue->jobs.end(), arrival);
    if (!std::exchange(queue->scheduled, true)) Enqueue(queue);
    idle = PickIdle();
  }
  if (idle != nullptr) idle->wake.notify_one();
}

void Scheduler::Cancel(Queue& queue) {
  const MutexLock lock(mutex_);
  queue.cancelled = true;
}

int64_t Scheduler::depth() const {
  const MutexLock lock(mutex_);
  return depth_;
}

LoadMeter::LaneTimes Scheduler::lane_times() {
  LoadMeter::LaneTimes times{.in_batches = Duration(time_in_batches_)};
  for (Runner& runner : runners_) {
    clockid_t clock{};
    timespec used{};
    if (pthread_getcpuclockid(runner.thread.native_handle(), &clock) == 0) {
      clock_gettime(clock, &used);
    }
    times.on_processor += std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
  }
  return times;
}

void Scheduler::Enqueue(std::shared_ptr<Queue> queue) {
  const Job& job = queue->jobs.front().job;
  const bool small = queue->jobs.size() == 1 && job.FitsIn(turn_work_ / kSmallFramesPerTurn) &&
                     job.pixel_bytes() + job.image_bytes() <= kSmallFrameBytes;
  (small ? small_ : large_).push_back(std::move(queue));
}

Scheduler::Runner* Scheduler::PickIdle() {
  // No second runner is woken while one is waking. That one takes all the work that it can, and
  // wakes another if any is left.
  if (!HasWork() || idle_.empty() || waking_ > 0) return nullptr;
  Runner* runner = idle_.back();
  idle_.pop_back();
  runner->woken = true;
  ++waking_;
  return runner;
}

void Scheduler::Run(Runner& runner) {
  for (Round round; Gather(runner, round); round.turns.clear(), round.batch.Clear()) {
    const int frames = round.batch.size();
    const Time started = options_.now();
    const absl::Status status =
        frames > 0 ? round.batch.Run(*runner.lane, resources_.backend()) : absl::OkStatus();
    const Duration taken = options_.now() - started;
    time_in_batches_ += taken.count();
    if (!status.ok()) resources_.FailDevice(status);
    const bool device_works = resources_.CheckDevice().ok();
    for (Round::Turn& turn : round.turns) turn.ran = turn.ran && device_works;
    HandBack(round, started, taken);
    if (frames > 0) resources_.observer().BatchRan(frames, taken);
  }
}

bool Scheduler::Gather(Runner& runner, Round& round) {
  Runner* idle = nullptr;
  {
    MutexLock lock(mutex_);
    while (!HasWork()) {
      idle_.push_back(&runner);
      while (!runner.woken && !stopping_) lock.Wait(runner.wake);
      if (stopping_) return false;
      runner.woken = false;
      --waking_;
    }
    ran_small_ = !small_.empty() && (!ran_small_ || large_.empty());
    std::deque<std::shared_ptr<Queue>>& ready = ran_small_ ? small_ : large_;
    const JobBatch& batch = round.batch;
    while (!ready.empty() && batch.size() < kBatchSteps && batch.work() < batch_work_ &&
           batch.bytes() < kBatchBytes) {
      TakeTurn(std::move(ready.front()), round);
      ready.pop_front();
    }
    idle = PickIdle();
  }
  if (idle != nullptr) idle->wake.notify_one();
  return true;
}

void Scheduler::TakeTurn(std::shared_ptr<Queue> queue, Round& round) {
  Round::Turn& turn = round.turns.emplace_back();
  turn.queue = std::move(queue);
  std::list<Waiting>& jobs = turn.queue->jobs;
  if (turn.queue->cancelled || !resources_.CheckDevice().ok()) {
    turn.ran = false;
    turn.finished.swap(jobs);
    return;
  }
  JobBatch& batch = round.batch;
  const int64_t end_of_turn = batch.work() + turn_work_;
  while (!jobs.empty() && batch.work() < end_of_turn && batch.size() < kBatchSteps) {
    Waiting& next = jobs.front();
    const bool full_of_parts = batch.has_parts() && batch.bytes() >= kBatchBytes;
    if (!turn.finished.empty() && (next.job.must_start_turn() || full_of_parts)) return;
    if (!next.job.Step(end_of_turn - batch.work(), batch)) {
      turn.unfinished = &next;
      return;
    }
    turn.finished.splice(turn.finished.end(), jobs, jobs.begin());
  }
}

void Scheduler::HandBack(Round& round, Time started, Duration taken) {
  for (Round::Turn& turn : round.turns) {
    if (turn.unfinished != nullptr) turn.unfinished->job.answer().timings.device += taken;
    for (Waiting& waiting : turn.finished) {
      Timings& timings = waiting.job.answer().timings;
      timings.queue = started - waiting.arrived - timings.device;
      timings.device += taken;
      timings.batch_frames = round.batch.size();
      backlog_ -= waiting.job.pixel_bytes();
      turn.queue->done(std::move(waiting.job), turn.ran);
    }
    Runner* idle = nullptr;
    {
      const MutexLock lock(mutex_);
      depth_ -= std::ssize(turn.finished);
      turn.queue->scheduled = !turn.queue->jobs.empty();
      if (turn.queue->scheduled) Enqueue(std::move(turn.queue));
      // After the last turn no other runner is woken, since this one is about to look for work
      // itself.
      if (&turn != &round.turns.back()) idle = PickIdle();
    }
    if (idle != nullptr) idle->wake.notify_one();
  }
}

}  // namespace reticle::engine
