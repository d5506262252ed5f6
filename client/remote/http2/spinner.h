// Decides whether to spin for a moment before sleeping until a reply comes.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_SPINNER_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_SPINNER_H_

#include <chrono>

#include "absl/functional/function_ref.h"

namespace reticle::client {

// A thread that sleeps takes tens of microseconds to wake, and finds its caches cold, which is a
// quarter of a small frame's round trip.
//
// A wait spins only while recent replies have been quick, and no other thread of the process is
// waiting for one. So a slow or busy node, or many threads, cost no processor time.
class Spinner {
 public:
  // If spinning is worthwhile, calls `has_come` until it returns true, for kLongestSpin at most.
  // Then calls `sleep`, which must finish the wait.
  void Wait(absl::FunctionRef<bool()> has_come, absl::FunctionRef<void()> sleep);

 private:
  static constexpr std::chrono::nanoseconds kLongestSpin = std::chrono::microseconds(400);

  std::chrono::nanoseconds usual_wait_ = kLongestSpin;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_SPINNER_H_
