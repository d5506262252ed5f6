#include "engine/direct/direct_engine.h"

#include <climits>

namespace reticle::engine {

DirectEngine::DirectEngine(std::unique_ptr<Backend> backend, Options options)
    : backend_(std::move(backend)),
      // On the CPU a lane computes on its caller's thread, so every caller should have one.
      most_lanes_(backend_->info().shares_host_memory ? INT_MAX : backend_->info().lanes),
      resources_(*backend_, std::move(options), no_observer_) {}

ServerInfo DirectEngine::Info() const {
  ServerInfo info = resources_.Info("");
  const MutexLock lock(mutex_);
  for (const auto& [id, describe] : sessions_) {
    info.sessions.push_back(describe());
    info.sessions.back().id = id;
  }
  return info;
}

absl::StatusOr<DirectEngine::BorrowedLane> DirectEngine::BorrowLane() {
  MutexLock lock(mutex_);
  if (free_lanes_.empty() && lanes_made_ < most_lanes_) {
    free_lanes_.reserve(lanes_made_ + 1);  // A lane is returned by a destructor, which cannot fail.
    absl::StatusOr<std::unique_ptr<Lane>> lane = backend_->NewLane();
    if (lane.ok()) {
      ++lanes_made_;
      return BorrowedLane(lane->release(), {this});
    }
    if (lanes_made_ == 0) return lane.status();  // Otherwise those that exist will do.
  }
  while (free_lanes_.empty()) lock.Wait(lane_returned_);
  BorrowedLane lane(free_lanes_.back().release(), {this});
  free_lanes_.pop_back();
  return lane;
}

void DirectEngine::ReturnLane::operator()(Lane* lane) const {
  const MutexLock lock(engine->mutex_);
  engine->free_lanes_.emplace_back(lane);
  engine->lane_returned_.notify_one();
}

uint64_t DirectEngine::Remember(std::function<SessionInfo()> describe) {
  const MutexLock lock(mutex_);
  sessions_.emplace(++sessions_made_, std::move(describe));
  return sessions_made_;
}

void DirectEngine::Forget(uint64_t id) {
  const MutexLock lock(mutex_);
  sessions_.erase(id);
}

}  // namespace reticle::engine
