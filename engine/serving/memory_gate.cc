#include "engine/serving/memory_gate.h"

#include <utility>

#include "engine/serving/read_ahead.h"

namespace reticle::engine {

MemoryGate::Ticket::Ticket(MemoryGate& gate, int64_t bytes, std::function<void()> wake)
    : gate_(gate), bytes_(bytes), wake_(std::move(wake)) {
  const MutexLock lock(gate_.mutex_);
  std::list<Ticket*>& waiting = gate_.QueueOf(*this).waiting;
  if (waiting.empty() && gate_.TryPass(*this)) return;
  place_ = waiting.insert(waiting.end(), this);
}

MemoryGate::Ticket::~Ticket() {
  const MutexLock lock(gate_.mutex_);
  std::list<Ticket*>& waiting = gate_.QueueOf(*this).waiting;
  if (passed_) {
    gate_.QueueOf(*this).passed_bytes -= bytes_;
  } else {
    waiting.erase(place_);
  }
  for (; !waiting.empty() && gate_.TryPass(*waiting.front()); waiting.pop_front()) {
    waiting.front()->wake_();
  }
}

int64_t MemoryGate::waiting() const {
  const MutexLock lock(mutex_);
  return std::ssize(modest_.waiting) + std::ssize(huge_.waiting);
}

bool MemoryGate::TryPass(Ticket& ticket) {
  // The budget learns of a job only once it has been made, so all that have passed are added to its
  // use. Most are then counted twice, which errs on the safe side.
  Queue& queue = QueueOf(ticket);
  const int64_t bytes = modest_.passed_bytes + huge_.passed_bytes + ticket.bytes_;
  if (queue.passed_bytes > 0 && queue.passed_bytes + ticket.bytes_ > queue.assured_bytes &&
      host_memory_.used() + bytes > CeilingForFrames(host_memory_)) {
    return false;
  }
  queue.passed_bytes += ticket.bytes_;
  ticket.passed_ = true;
  return true;
}

}  // namespace reticle::engine
