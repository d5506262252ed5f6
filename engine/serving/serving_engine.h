#ifndef RETICLE_ENGINE_SERVING_SERVING_ENGINE_H_
#define RETICLE_ENGINE_SERVING_SERVING_ENGINE_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/backend.h"
#include "engine/resources.h"
#include "engine/serving/scheduler.h"
#include "engine/serving/served_session.h"
#include "engine/serving/watchdog.h"
#include "engine/serving/worker_pool.h"
#include "util/mutex.h"

namespace reticle::engine {

// The part of a server that knows nothing of gRPC: one device, and the streams that share it
// through the scheduler. Thread-safe. For callers in this process, there is DirectEngine.
class ServingEngine {
 public:
  struct Stats {
    int64_t sessions = 0;
    int64_t queued_frames = 0;
    int lanes = 0;
    ReticleStore::Stats store;
    MemoryUse device_memory;
    MemoryUse host_memory;
    NodeLoad load;
  };

  // The back end and the observer must outlive it.
  static absl::StatusOr<std::unique_ptr<ServingEngine>> Create(Backend& backend, Options options,
                                                               Observer& observer);

  // Waits until every session is gone, so their streams must have ended or be ending.
  ~ServingEngine();

  // Admits a session, which the caller must Start, or says why not.
  absl::StatusOr<std::shared_ptr<ServedSession>> NewSession(const Caller& caller);

  // Refuses new sessions, and sends the others elsewhere once their frames are answered.
  void Drain();

  // After Drain, sends elsewhere the sessions that are left, with frames unanswered. Their clients
  // then know that the node did not die under those.
  void AbandonFrames();

  // Returns false if some sessions are left at the deadline.
  bool AwaitNoSessions(Time deadline);

  // Sends the heartbeats that are due, measures the load, and enforces every deadline. Call it
  // every 50 ms or so, from one thread.
  void Tick();

  const NodeInfo& node() const { return resources_.node(); }
  Stats stats() const;
  ServerInfo Info(const std::string& tenant, bool with_sessions = true) const;

 private:
  ServingEngine(std::unique_ptr<Watchdog> watchdog, Options options, Observer& observer,
                std::vector<std::unique_ptr<Lane>> lanes);

  absl::StatusOr<std::shared_ptr<ServedSession>> Admit(const Caller& caller);
  std::vector<std::shared_ptr<ServedSession>> Sessions() const;
  // Advises one session, if that is due. The sessions take turns.
  void AdviseOne(Time now, std::span<const std::shared_ptr<ServedSession>> sessions);

  const int lanes_;
  const std::unique_ptr<Watchdog> watchdog_;  // The back end, for all that follows.
  Resources resources_;
  LoadMeter load_{resources_};
  MemoryGate gate_{resources_.host_memory()};

  // Only Tick uses these two.
  Time next_advice_;
  size_t next_advised_ = 0;  // A place in the list of sessions.

  mutable Mutex mutex_;
  std::condition_variable session_gone_;
  std::map<uint64_t, std::shared_ptr<ServedSession>> sessions_ ABSL_GUARDED_BY(mutex_);
  uint64_t sessions_made_ ABSL_GUARDED_BY(mutex_) = 0;
  bool draining_ ABSL_GUARDED_BY(mutex_) = false;

  // These have threads, which stop before anything above is destroyed.
  Scheduler scheduler_;
  WorkerPool workers_;
  WorkerPool builder_{1};
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_SERVING_ENGINE_H_
