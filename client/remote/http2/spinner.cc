#include "client/remote/http2/spinner.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "client/remote/waiting.h"

namespace reticle::client {

void Spinner::Wait(absl::FunctionRef<bool()> has_come, absl::FunctionRef<void()> sleep) {
  // A forked child may inherit a count that never falls to 0. It then only sleeps.
  static std::atomic<int> waiting_threads = 0;
  const bool is_alone = waiting_threads++ == 0;
  const absl::Cleanup leave = [] { --waiting_threads; };
  const Clock::time_point start = Clock::now();
  if (is_alone && usual_wait_ < kLongestSpin * 3 / 4) {
    while (!has_come() && Clock::now() - start < kLongestSpin) std::this_thread::yield();
  }
  sleep();
  // `usual_wait_` is a moving mean, in which one long wait counts for little.
  const auto waited = std::min<std::chrono::nanoseconds>(Clock::now() - start, 2 * kLongestSpin);
  usual_wait_ += (waited - usual_wait_) / 8;
}

}  // namespace reticle::client
