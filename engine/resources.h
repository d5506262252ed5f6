#ifndef RETICLE_ENGINE_RESOURCES_H_
#define RETICLE_ENGINE_RESOURCES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "engine/budget.h"
#include "engine/observer.h"
#include "engine/options.h"
#include "engine/sets/reticle_store.h"
#include "util/mutex.h"

namespace reticle::engine {

// What all the sessions on one device share, whether they come over a network or call from this
// process: the back end, the budgets and the store of sets. Thread-safe, and it has no threads.
class Resources {
 public:
  // The back end and the observer must outlive it.
  Resources(Backend& backend, Options options, Observer& observer);

  const Options& options() const { return options_; }
  const NodeInfo& node() const { return node_; }
  Backend& backend() const { return backend_; }
  Observer& observer() const { return observer_; }
  Budget& host_memory() { return host_memory_; }
  // The part of the host's budget that shortcuts may take. Reserve it through ShortcutMemory.
  Budget& shortcut_share() { return shortcut_share_; }
  int64_t session_count() const { return sessions_.used(); }
  ReticleStore& store() { return store_; }
  const ReticleStore& store() const { return store_; }

  // Takes one of the places for sessions, or says why no session can begin.
  absl::StatusOr<Budget::Reservation> Admit(const std::string& tenant);

  // The load, but for what only a LoadMeter knows: no session is busy, and the speed is in full.
  NodeLoad Load(const std::string& tenant) const;

  // The reply to an Open, less its part_bytes, or the reason to refuse it.
  absl::StatusOr<Opened> CheckOpen(const OpenRequest& request) const;

  // OUT_OF_RANGE if `bytes` could fit on the device, but never beside the `held` bytes of the same
  // session. What could not fit even alone, the store refuses.
  absl::Status CheckRoomBeside(int64_t held, int64_t bytes, absl::string_view purpose) const;

  // Records that the device is broken. From then on no frame is computed or answered.
  void FailDevice(const absl::Status& cause);
  // Takes the status of a call to the back end. INTERNAL means that the device is broken, so that
  // becomes the result of FailDevice and CheckDevice. Any other is returned as it is.
  absl::Status FailDeviceIfBroken(absl::Status status);
  // OK, or UNAVAILABLE with the cause of the device's failure.
  absl::Status CheckDevice() const;

  // Fills in everything except the list of sessions.
  ServerInfo Info(const std::string& tenant) const;

 private:
  Backend& backend_;
  Observer& observer_;
  const Options options_;
  const NodeInfo node_;

  Budget sessions_;
  Budget host_memory_;
  Budget shortcut_share_;
  ReticleStore store_;

  mutable Mutex mutex_;
  absl::Status device_status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_RESOURCES_H_
