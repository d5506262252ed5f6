#include "engine/serving/scheduler.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/numerics/summation.h"
#include "engine/jobs/frame_slicer.h"
#include "engine/jobs/stack_slicer.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

// A lane copies its batch's pixels on one thread. Past this many bytes, it is faster to leave the
// rest to another lane.
constexpr int64_t kBatchEditBytes = 2 << 20;
// A lane also delivers its batch's answers one by one, so this bounds how long the last one waits.
constexpr int kBatchFrames = 32;
// A frame is small if so many like it make a turn, and it brings no more pixels than this.
constexpr int64_t kSmallFramesPerTurn = 4;
constexpr int64_t kSmallFrameBytes = 128 << 10;

// A lane copies these back from the device, which takes as long as copying edits there.
int64_t ComposedBytes(const Job& job) {
  return job.compose ? static_cast<int64_t>(job.result.size_bytes()) : 0;
}

}  // namespace

struct Scheduler::Waiting {
  Job job;
  Time arrived;
  bool started = false;
  // It has one of these two slicers.
  std::optional<FrameSlicer> samples = {};
  std::optional<StackSlicer> slicer = {};
  int64_t taken = 0;  // Of a stack's slices.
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

  // A slice of a frame, as the lane's thread needs to know it before and after the batch.
  struct Step {
    Job* job;
    bool first;  // Of its frame.
    bool draws = false;
    std::optional<size_t> scan = {};
  };

  std::vector<Turn> turns;
  std::vector<Step> steps;
  std::vector<DeviceMemory> held;  // Spare memory that the running batch reads.
  std::vector<Edit> edits;
  std::vector<Drawing> drawings;
  std::vector<Scan> scans;
  std::vector<StackScan> stacks;
  int frames = 0;
  int64_t products = 0;
  int64_t edit_bytes = 0;

  void Clear() {
    turns.clear();
    edits.clear();
    drawings.clear();
    scans.clear();
    stacks.clear();
    steps.clear();
    frames = 0;
    products = edit_bytes = 0;
  }
};

Scheduler::Scheduler(Resources& resources, std::vector<std::unique_ptr<Lane>> lanes)
    : resources_(resources),
      turn_products_(resources.backend().info().turn_products),
      batch_products_(resources.backend().info().batch_products),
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

void Scheduler::Submit(const std::shared_ptr<Queue>& queue, Job job) {
  backlog_ += job.pixel_bytes();
  std::list<Waiting> arrival;
  Waiting& waiting = arrival.emplace_back(Waiting{std::move(job), options_.now()});
  if (const BackendInfo& backend = resources_.backend().info(); waiting.job.stack) {
    waiting.slicer.emplace(waiting.job, turn_products_, backend);
  } else {
    waiting.samples.emplace(waiting.job, turn_products_, backend);
  }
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

void Scheduler::Enqueue(std::shared_ptr<Queue> queue) {
  const Job& job = queue->jobs.front().job;
  const int64_t work_left =
      turn_products_ / kSmallFramesPerTurn - (job.drawing ? job.drawing->work() : 0);
  const bool small =
      queue->jobs.size() == 1 && work_left >= 0 && (!job.drawing || job.drawing->is_last()) &&
      job.pixel_bytes() + ComposedBytes(job) <= kSmallFrameBytes &&
      std::ssize(job.radiances) <= work_left / std::max<int64_t>(job.WorkPerSample(), 1);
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
  for (Round round; Gather(runner, round); round.Clear()) {
    const Time started = options_.now();
    const absl::Status status = round.frames > 0 ? RunBatch(*runner.lane, round) : absl::OkStatus();
    const Duration taken = options_.now() - started;
    if (!status.ok()) resources_.FailDevice(status);
    const bool device_works = resources_.CheckDevice().ok();
    for (Round::Turn& turn : round.turns) turn.ran = turn.ran && device_works;
    HandBack(round, started, taken);
    if (round.frames > 0) resources_.observer().BatchRan(round.frames, taken);
  }
}

absl::Status Scheduler::RunBatch(Lane& lane, Round& round) {
  for (const auto& [job, first, draws, scan] : round.steps) {
    if (first) {
      job->kept_sums->NoteChanges(job->edits.rects);
      job->kept_sums->NoteMoreChanges(job->changed_by_layers);
    }
    if (scan) round.held.push_back(job->PlanShortcuts(round.scans[*scan]));
  }
  const absl::Status status = lane.Run({round.edits, round.scans, round.stacks, round.drawings});
  for (const Round::Step& step : round.steps) {
    step.job->kept_sums->EndBatch(status.ok());
    // Planned here, so that it is not done under the lock.
    if (step.draws && step.job->drawing) step.job->drawing->Advance();
  }
  round.held.clear();
  RETICLE_RETURN_IF_ERROR(status);
  for (Round::Turn& turn : round.turns) {
    if (!turn.ran) continue;
    for (Waiting& waiting : turn.finished) {
      RETICLE_RETURN_IF_ERROR(waiting.job.Finish(resources_.backend()));
    }
  }
  return absl::OkStatus();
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
    while (!ready.empty() && round.frames < kBatchFrames && round.products < batch_products_ &&
           round.edit_bytes < kBatchEditBytes) {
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
  for (int64_t products = 0;
       !jobs.empty() && products < turn_products_ && round.frames < kBatchFrames &&
       (turn.finished.empty() || round.stacks.empty() || round.edit_bytes < kBatchEditBytes);) {
    Waiting& next = jobs.front();
    Job& job = next.job;
    if (!turn.finished.empty() && (job.changes_scene() || job.compose)) return;
    ++round.frames;
    const int64_t before = round.products;
    const int64_t allowed = turn_products_ - products;
    const bool finished = job.stack ? TakeSlice(next, round) : TakeFrame(next, allowed, round);
    products += round.products - before;
    if (!finished) {
      turn.unfinished = &next;
      return;
    }
    turn.finished.splice(turn.finished.end(), jobs, jobs.begin());
  }
}

bool Scheduler::TakeFrame(Waiting& waiting, int64_t products, Round& round) {
  Job& job = waiting.job;
  Round::Step& step =
      round.steps.emplace_back(Round::Step{&job, !std::exchange(waiting.started, true)});
  if (step.first) round.edit_bytes += job.edits.pixels.size() + ComposedBytes(job);
  if (step.first && !job.edits.rects.empty()) round.edits.push_back(job.edit());
  if (job.drawing && !job.drawing->done()) {
    step.draws = true;
    round.drawings.push_back(job.drawing->slice());
    round.products += job.drawing->work();
    products -= job.drawing->work();
    if (!job.drawing->is_last()) return false;
  }
  FrameSlicer& samples = *waiting.samples;
  if (!samples.done() && products > 0) {
    const FrameSlicer::Slice slice = samples.Next(products);
    step.scan = round.scans.size();
    round.scans.push_back(slice.scan);
    round.products += slice.work;
  }
  return samples.done();
}

bool Scheduler::TakeSlice(Waiting& waiting, Round& round) {
  const StackSlicer& slicer = *waiting.slicer;
  if (slicer.slices() == 0) return true;
  const StackScan& slice = round.stacks.emplace_back(slicer.Slice(waiting.taken++));
  round.products += slicer.WorkOf(slice);
  round.edit_bytes += slice.frames * slice.frame_bytes();
  return waiting.taken == slicer.slices();
}

void Scheduler::HandBack(Round& round, Time started, Duration taken) {
  for (Round::Turn& turn : round.turns) {
    if (turn.unfinished != nullptr) turn.unfinished->job.answer.timings.device += taken;
    for (Waiting& waiting : turn.finished) {
      Timings& timings = waiting.job.answer.timings;
      timings.queue = started - waiting.arrived - timings.device;
      timings.device += taken;
      timings.batch_frames = round.frames;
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
