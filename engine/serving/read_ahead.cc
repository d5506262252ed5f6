#include "engine/serving/read_ahead.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace reticle::engine {
namespace {

// With such a backlog the lanes will not run dry, and more would only grow cold in memory. A
// session then reads just far enough ahead to have its next frame ready.
constexpr int64_t kAmpleBacklog = 64 << 20;
constexpr int64_t kRequestsInBacklog = 2;
constexpr int64_t kNoCeiling = std::numeric_limits<int64_t>::max();

}  // namespace

void ReadAhead::SetOtherBytes(int64_t bytes) {
  held_bytes_ += bytes - std::exchange(other_bytes_, bytes);
  expected_bytes_ = 0;
  Cover(held_bytes_, kNoCeiling);
}

bool ReadAhead::HasRoomFor(int64_t bytes) const {
  return held_bytes_ + bytes <= allowance_ + Budget::AmountOf(reservation_);
}

void ReadAhead::Arrived(Charge charge) {
  const int64_t bytes = charge.inputs + charge.reply;
  ++requests_;
  arrived_bytes_ += bytes;
  held_bytes_ += bytes;
  largest_bytes_ = std::max(largest_bytes_, bytes);
  expected_bytes_ = 0;
  // The memory is in use whether or not it was expected. Counting it stops others reading ahead.
  Cover(held_bytes_, kNoCeiling);
}

void ReadAhead::Computed(Charge charge) {
  held_bytes_ -= charge.inputs;
  Cover(held_bytes_ + expected_bytes_, kNoCeiling);
}

void ReadAhead::Written(Charge charge) {
  arrived_bytes_ -= charge.inputs + charge.reply;
  held_bytes_ -= charge.reply;
  // The next request may be hours away, so an idle session keeps only its allowance.
  if (--requests_ == 0) largest_bytes_ = expected_bytes_ = 0;
  Cover(held_bytes_ + expected_bytes_, kNoCeiling);
}

bool ReadAhead::TryRead(int64_t backlog) {
  const bool useful = backlog < kAmpleBacklog || requests_ < kRequestsInBacklog;
  const int64_t ceiling = useful ? CeilingForFrames(host_memory_) : 0;
  if (requests_ >= limits_.frames_in_flight || arrived_bytes_ >= limits_.bytes_in_flight ||
      !Cover(held_bytes_ + largest_bytes_, ceiling)) {
    return false;
  }
  expected_bytes_ = largest_bytes_;
  return true;
}

bool ReadAhead::Cover(int64_t bytes, int64_t ceiling) {
  return host_memory_.Resize(reservation_, std::max<int64_t>(0, bytes - allowance_), ceiling);
}

}  // namespace reticle::engine
