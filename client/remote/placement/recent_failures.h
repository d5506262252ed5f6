#ifndef RETICLE_CLIENT_REMOTE_PLACEMENT_RECENT_FAILURES_H_
#define RETICLE_CLIENT_REMOTE_PLACEMENT_RECENT_FAILURES_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "client/remote/waiting.h"
#include "util/mutex.h"

namespace reticle::client {

// The addresses that have just failed any of a Client's sessions. Its other sessions ask those
// nothing for a while, and try them last. Thread-safe.
class RecentFailures {
 public:
  void Add(const std::string& address, const absl::Status& cause, Clock::time_point now);

  // When the address is next worth asking, which is `now` unless it has just failed.
  Clock::time_point AvoidedUntil(const std::string& address, Clock::time_point now) const;

 private:
  mutable Mutex mutex_;
  std::map<std::string, Clock::time_point> until_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_PLACEMENT_RECENT_FAILURES_H_
