#ifndef RETICLE_ENGINE_SERVING_MEMORY_GATE_H_
#define RETICLE_ENGINE_SERVING_MEMORY_GATE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>

#include "engine/budget.h"
#include "util/mutex.h"

namespace reticle::engine {

// Decides when a large frame may become a job, whose tables and answer can take thousands of times
// the memory of its message. Frames pass in the order of their arrival, while the host's budget has
// room. However full that is, one is always through, so every frame gets its turn. Modest frames
// have a queue of their own, so that none waits for the whole of a huge one. Thread-safe.
class MemoryGate {
 public:
  // Each queue's jobs may take this much in all whatever the budget says, so that the lanes stay
  // busy.
  static constexpr int64_t kAssuredBytes = 16 << 20;
  static constexpr int64_t kAssuredModestBytes = 4 << 20;
  static constexpr int64_t kModestJobBytes = 1 << 20;

  // One frame's place in the queue. Keep it until the frame has been computed.
  class Ticket {
   public:
    // `bytes` is what the job will take. If the ticket has not passed when it is made, `wake` is
    // called once it has. That happens under the gate's lock, so `wake` must only hand work on.
    Ticket(MemoryGate& gate, int64_t bytes, std::function<void()> wake);
    ~Ticket();
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    bool passed() const { return passed_; }

   private:
    friend class MemoryGate;

    MemoryGate& gate_;
    const int64_t bytes_;
    const std::function<void()> wake_;
    std::atomic<bool> passed_ = false;
    std::list<Ticket*>::iterator place_;  // Among those that wait, until it has passed.
  };

  // The budget must outlive the gate, and the gate its tickets.
  explicit MemoryGate(const Budget& host_memory) : host_memory_(host_memory) {}

  // How many frames have yet to pass.
  int64_t waiting() const;

 private:
  struct Queue {
    const int64_t assured_bytes;
    std::list<Ticket*> waiting = {};
    int64_t passed_bytes = 0;
  };

  Queue& QueueOf(const Ticket& ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return ticket.bytes_ <= kModestJobBytes ? modest_ : huge_;
  }
  bool TryPass(Ticket& ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Budget& host_memory_;

  mutable Mutex mutex_;
  Queue modest_ ABSL_GUARDED_BY(mutex_) = {kAssuredModestBytes};
  Queue huge_ ABSL_GUARDED_BY(mutex_) = {kAssuredBytes};
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_MEMORY_GATE_H_
