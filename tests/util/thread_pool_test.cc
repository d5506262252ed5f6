#include "util/thread_pool.h"

#include <atomic>
#include <new>
#include <thread>

#include "gtest/gtest.h"

namespace reticle::test {
namespace {

TEST(ThreadPool, AnExceptionOnAnyThreadReachesTheCallerAndLeavesThePoolWorking) {
  ThreadPool pool(3);
  // Each thread holds its task until all four have one, so the helpers throw too.
  std::atomic<int> started = 0;
  const auto fail = [&](int64_t /*task*/) {
    ++started;
    while (started < 4) std::this_thread::yield();
    throw std::bad_alloc();
  };
  EXPECT_THROW(pool.ForEach(100, fail), std::bad_alloc);
  EXPECT_EQ(started, 4);

  std::atomic<int64_t> sum = 0;
  pool.ForEach(100, [&](int64_t task) { sum += task; });
  EXPECT_EQ(sum, 4950);
}

}  // namespace
}  // namespace reticle::test
