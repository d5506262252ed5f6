// Shares large copies to and from pinned memory among a few threads, since one core moves a
// fraction of what the bus does. The threads start with the first such copy. Thread-safe.
#ifndef RETICLE_GPU_HOST_COPIER_H_
#define RETICLE_GPU_HOST_COPIER_H_

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/functional/function_ref.h"
#include "util/host.h"
#include "util/thread_pool.h"

namespace reticle::gpu {

class HostCopier {
 public:
  // A smaller copy is over before a helper could wake.
  static constexpr int64_t kSharedBytes = 4 << 20;

  // Calls `copy(first, end)` for ranges that together are so many bytes.
  void Copy(int64_t bytes, absl::FunctionRef<void(int64_t, int64_t)> copy) {
    std::call_once(started_, [&] { pool_.emplace(std::min(HostCores(), kThreads) - 1); });
    pool_->ForEachRange(bytes, kTaskBytes, copy);
  }

 private:
  static constexpr int kThreads = 8;
  static constexpr int64_t kTaskBytes = 256 << 10;

  std::once_flag started_;
  std::optional<ThreadPool> pool_;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_HOST_COPIER_H_
