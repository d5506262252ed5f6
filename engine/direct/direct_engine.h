#ifndef RETICLE_ENGINE_DIRECT_DIRECT_ENGINE_H_
#define RETICLE_ENGINE_DIRECT_DIRECT_ENGINE_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/resources.h"
#include "util/mutex.h"

namespace reticle::engine {

class DirectSession;

// One device, for sessions in this process. It has no scheduler: each caller borrows a lane, and
// runs its own jobs there. Thread-safe. Its sessions share in owning it.
class DirectEngine {
 public:
  DirectEngine(std::unique_ptr<Backend> backend, Options options);

  ServerInfo Info() const;

 private:
  friend class DirectSession;

  struct ReturnLane {
    DirectEngine* engine;
    void operator()(Lane* lane) const;
  };
  using BorrowedLane = std::unique_ptr<Lane, ReturnLane>;

  // Makes a lane if all are in use, or waits for one if the device has as many as it can keep busy.
  absl::StatusOr<BorrowedLane> BorrowLane();

  // Lists a session for Info, and returns its id. `describe` is called on any thread, until Forget.
  uint64_t Remember(std::function<SessionInfo()> describe);
  void Forget(uint64_t id);

  const std::unique_ptr<Backend> backend_;
  const int most_lanes_;
  Observer no_observer_;
  Resources resources_;

  mutable Mutex mutex_;
  std::condition_variable lane_returned_;
  // The last was used last, and so has the warmest caches.
  std::vector<std::unique_ptr<Lane>> free_lanes_ ABSL_GUARDED_BY(mutex_);
  int lanes_made_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, std::function<SessionInfo()>> sessions_ ABSL_GUARDED_BY(mutex_);
  uint64_t sessions_made_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_DIRECT_DIRECT_ENGINE_H_
