#include "engine/serving/memory_gate.h"

#include <utility>

#include "engine/serving/read_ahead.h"

namespace reticle::engine {

MemoryGate::Ticket::Ticket(MemoryGate& gate, int64_t bytes, std::function<void()> wake)
    : gate_(gate), bytes_(bytes), wake_(std::move(wake)) {
  const MutexLock lock(gate_.mutex_);
  if (gate_.waiting_.empty() && gate_.TryPass(*this)) return;
  place_ = gate_.waiting_.insert(gate_.waiting_.end(), this);
}

MemoryGate::Ticket::~Ticket() {
  const MutexLock lock(gate_.mutex_);
  std::list<Ticket*>& waiting = gate_.waiting_;
  if (passed_) {
    gate_.passed_bytes_ -= bytes_;
  } else {
    waiting.erase(place_);
  }
  for (; !waiting.empty() && gate_.TryPass(*waiting.front()); waiting.pop_front()) {
    waiting.front()->wake_();
  }
}

int64_t MemoryGate::waiting() const {
  const MutexLock lock(mutex_);
  return std::ssize(waiting_);
}

bool MemoryGate::TryPass(Ticket& ticket) {
  // The budget learns of a job only once it has been made, so all that have passed are added to its
  // use. Most are then counted twice, which errs on the safe side.
  const int64_t bytes = passed_bytes_ + ticket.bytes_;
  if (passed_bytes_ > 0 && bytes > kAssuredBytes &&
      host_memory_.used() + bytes > CeilingForFrames(host_memory_)) {
    return false;
  }
  passed_bytes_ = bytes;
  ticket.passed_ = true;
  return true;
}

}  // namespace reticle::engine
