// Waits that the caller can interrupt. Each calls ClientOptions::on_wait now and then, which may
// throw.
#ifndef RETICLE_CLIENT_REMOTE_WAITING_H_
#define RETICLE_CLIENT_REMOTE_WAITING_H_

#include <algorithm>
#include <chrono>
#include <future>
#include <string>
#include <thread>

#include "reticle/client.h"

namespace reticle::client {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline constexpr std::chrono::milliseconds kTimeBetweenWaitCalls{50};

// How a thread of the library's own waits, in place of ClientOptions::on_wait.
struct Waiter {
  OnWait on_wait;  // It may throw to end the wait.
  int wake = -1;   // While this descriptor is readable, on_wait is called at once.
};

// Caps a time from the options, so that adding it to Clock::now() cannot overflow.
inline std::chrono::nanoseconds WithoutOverflow(std::chrono::milliseconds time) {
  return std::min<std::chrono::milliseconds>(time, std::chrono::years(100));
}

inline void Pause(std::chrono::nanoseconds time, const OnWait& on_wait) {
  const Clock::time_point end = Clock::now() + time;
  while (Clock::now() < end) {
    std::this_thread::sleep_until(std::min(end, Clock::now() + kTimeBetweenWaitCalls));
    if (on_wait) on_wait("", {});
  }
}

// Waits for the result. `awaited` describes it to on_wait.
template <typename T>
T AwaitResult(std::future<T> result, const std::string& awaited, const OnWait& on_wait) {
  const Clock::time_point start = Clock::now();
  while (on_wait && result.wait_for(kTimeBetweenWaitCalls) != std::future_status::ready) {
    on_wait(awaited, Clock::now() - start);
  }
  return result.get();
}

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_WAITING_H_
