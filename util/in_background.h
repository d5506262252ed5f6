#ifndef RETICLE_UTIL_IN_BACKGROUND_H_
#define RETICLE_UTIL_IN_BACKGROUND_H_

#include <exception>
#include <future>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

namespace reticle::client {

// Runs `work` on a thread of its own, or here if none can be started. Nothing joins the thread, so
// the result can be dropped at any time, and `work` must own all that it uses. It is destroyed
// as it ends, where a std::packaged_task would keep it for as long as the result.
template <typename Work>
auto InBackground(Work work) -> std::future<decltype(work())> {
  const auto promise = std::make_shared<std::promise<decltype(work())>>();
  auto result = promise->get_future();
  const auto run = [promise, work = std::move(work)] {
    try {
      promise->set_value(work());
    } catch (const std::exception&) {
      promise->set_exception(std::current_exception());
    }
  };
  try {
    std::thread(run).detach();
  } catch (const std::system_error&) {
    run();
  }
  return result;
}

}  // namespace reticle::client

#endif  // RETICLE_UTIL_IN_BACKGROUND_H_
