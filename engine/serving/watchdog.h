#ifndef RETICLE_ENGINE_SERVING_WATCHDOG_H_
#define RETICLE_ENGINE_SERVING_WATCHDOG_H_

#include <list>
#include <memory>
#include <optional>

#include "core/backend.h"
#include "engine/options.h"
#include "util/mutex.h"

namespace reticle::engine {

// How the calls to a device are getting on.
struct Progress {
  // The call that has been running the longest.
  struct Call {
    const char* what;  // Such as "a batch".
    Time started;
  };

  std::optional<Call> oldest;
  Time last_ended = Time::min();
};

// A back end that passes every call on to another and keeps the time of it. Any call may hang with
// the device, even one that frees memory.
class Watchdog final : public Backend {
 public:
  // The back end must outlive it.
  Watchdog(Backend& backend, Clock now) : backend_(backend), now_(std::move(now)) {}

  Progress progress() const;

  const BackendInfo& info() const override { return backend_.info(); }
  std::optional<int64_t> FreeBytes() const override { return backend_.FreeBytes(); }
  int64_t Footprint(int64_t bytes) const override { return backend_.Footprint(bytes); }
  absl::StatusOr<DeviceMemory> Allocate(int64_t bytes) override;
  absl::Status Zero(std::byte* destination, int64_t bytes) override;
  absl::Status Write(std::byte* destination, Bytes source) override;
  absl::Status Read(const std::byte* source, std::span<std::byte> destination) override;
  absl::Status Render(const Resampling& resampling, int32_t count, int64_t first_row, int64_t rows,
                      float* set) override;
  int64_t PackedBytes(const StackScan& stack) const override { return backend_.PackedBytes(stack); }
  absl::Status Pack(const DeviceSet& set, std::byte* copy) override;
  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override;

 private:
  class Timer;
  class WatchedLane;

  Backend& backend_;
  const Clock now_;

  mutable Mutex mutex_;
  std::list<Progress::Call> running_ ABSL_GUARDED_BY(mutex_);  // The oldest first.
  Time last_ended_ ABSL_GUARDED_BY(mutex_) = Time::min();
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_WATCHDOG_H_
