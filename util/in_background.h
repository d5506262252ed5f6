// Runs a function on a detached thread.
#ifndef RETICLE_UTIL_IN_BACKGROUND_H_
#define RETICLE_UTIL_IN_BACKGROUND_H_

#include <future>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

namespace reticle::client {

// Nothing joins the thread, so the result can be dropped at any time, and `work` must own all that
// it uses. If no thread can be started, `work` runs on the caller's.
template <typename Work>
auto InBackground(Work work) -> std::future<decltype(work())> {
  const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
  auto result = task->get_future();
  try {
    std::thread([task] { (*task)(); }).detach();
  } catch (const std::system_error&) {
    (*task)();
  }
  return result;
}

}  // namespace reticle::client

#endif  // RETICLE_UTIL_IN_BACKGROUND_H_
