#ifndef RETICLE_ENGINE_SERVING_READ_AHEAD_H_
#define RETICLE_ENGINE_SERVING_READ_AHEAD_H_

#include <cstdint>

#include "engine/budget.h"
#include "reticle/limits.h"

namespace reticle::engine {

// Frames take more than their sessions reserved only while the use of the host's budget stays
// within this, so that they leave room for new sessions.
inline int64_t CeilingForFrames(const Budget& host_memory) { return host_memory.capacity() / 2; }

// Decides whether a session reads its next request while earlier ones are unanswered, and keeps the
// host's budget informed of what those hold. A session with none unanswered always reads, so every
// session moves however full the node is. For one thread at a time.
class ReadAhead {
 public:
  // The host memory that one request holds, from its arrival.
  struct Charge {
    int64_t inputs = 0;  // Until it has been computed.
    int64_t reply = 0;   // Until that has been written.
  };

  // The budget and the limits must outlive it.
  ReadAhead(Budget& host_memory, const Limits& limits)
      : host_memory_(host_memory), limits_(limits) {}

  // What the session reserved as it opened, and may use without asking.
  void set_allowance(int64_t bytes) { allowance_ = bytes; }

  // What the session holds besides the requests below. Call it only while no read is under way.
  void SetOtherBytes(int64_t bytes);

  // Whether so many more bytes fit in the allowance and what has been set aside.
  bool HasRoomFor(int64_t bytes) const;

  // Call these in this order for each request that gets a reply.
  void Arrived(Charge charge);
  void Computed(Charge charge);
  void Written(Charge charge);

  // Whether to read now. If so, it has set memory aside for a request like those before it.
  // `backlog` is the bytes of pixels, from all sessions, that wait for a lane.
  bool TryRead(int64_t backlog);

 private:
  // Makes the reservation cover `bytes` in all. It grows only while the node's use stays within
  // `ceiling`.
  bool Cover(int64_t bytes, int64_t ceiling);

  Budget& host_memory_;
  const Limits& limits_;
  int64_t allowance_ = 0;
  Budget::Reservation reservation_;  // For what is past the allowance.

  // These count the requests whose replies have not been written.
  int64_t requests_ = 0;
  int64_t arrived_bytes_ = 0;
  int64_t largest_bytes_ = 0;

  int64_t held_bytes_ = 0;  // What those requests still hold, and other_bytes_.
  int64_t other_bytes_ = 0;
  int64_t expected_bytes_ = 0;  // Set aside for the read that is under way.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_READ_AHEAD_H_
