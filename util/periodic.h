// Repeats a task on a thread of its own.
#ifndef RETICLE_UTIL_PERIODIC_H_
#define RETICLE_UTIL_PERIODIC_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace reticle {

// Calls `task` `interval` after the end of each call, until the result is destroyed. Destroying it
// waits for a call under way, but not for the interval.
inline std::jthread RunPeriodically(std::chrono::milliseconds interval,
                                    std::function<void()> task) {
  return std::jthread([interval, task = std::move(task)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!never.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) task();
  });
}

}  // namespace reticle

#endif  // RETICLE_UTIL_PERIODIC_H_
