#include "engine/serving/watchdog.h"

#include "util/status_macros.h"

namespace reticle::engine {

// One call is running for as long as this lives.
class Watchdog::Timer {
 public:
  Timer(Watchdog& watchdog, const char* what) : watchdog_(watchdog) {
    const MutexLock lock(watchdog_.mutex_);
    call_ = watchdog_.running_.insert(watchdog_.running_.end(), {what, watchdog_.now_()});
  }

  ~Timer() {
    const MutexLock lock(watchdog_.mutex_);
    watchdog_.running_.erase(call_);
    watchdog_.last_ended_ = watchdog_.now_();
  }

  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

 private:
  Watchdog& watchdog_;
  std::list<Progress::Call>::iterator call_;
};

class Watchdog::WatchedLane final : public Lane {
 public:
  WatchedLane(Watchdog& watchdog, std::unique_ptr<Lane> lane)
      : watchdog_(watchdog), lane_(std::move(lane)) {}

  absl::Status Run(const Batch& batch) override {
    const Timer timer(watchdog_, "a batch");
    return lane_->Run(batch);
  }

 private:
  Watchdog& watchdog_;
  const std::unique_ptr<Lane> lane_;
};

Progress Watchdog::progress() const {
  const MutexLock lock(mutex_);
  return {running_.empty() ? std::nullopt : std::optional(running_.front()), last_ended_};
}

absl::StatusOr<DeviceMemory> Watchdog::Allocate(int64_t bytes) {
  const Timer timer(*this, "allocating memory");
  RETICLE_ASSIGN_OR_RETURN(DeviceMemory memory, backend_.Allocate(bytes));
  std::byte* const address = memory.get();
  return DeviceMemory(address, [this, owner = std::move(memory)](std::byte* /*address*/) mutable {
    const Timer freeing(*this, "freeing memory");
    owner.reset();
  });
}

absl::Status Watchdog::Zero(std::byte* destination, int64_t bytes) {
  const Timer timer(*this, "clearing memory");
  return backend_.Zero(destination, bytes);
}

absl::Status Watchdog::Write(std::byte* destination, Bytes source) {
  const Timer timer(*this, "a copy to the device");
  return backend_.Write(destination, source);
}

absl::Status Watchdog::Read(const std::byte* source, std::span<std::byte> destination) {
  const Timer timer(*this, "a copy from the device");
  return backend_.Read(source, destination);
}

absl::Status Watchdog::Render(const Resampling& resampling, int32_t count, int64_t first_row,
                              int64_t rows, float* set) {
  const Timer timer(*this, "making reticles");
  return backend_.Render(resampling, count, first_row, rows, set);
}

absl::Status Watchdog::Pack(const DeviceSet& set, std::byte* copy) {
  const Timer timer(*this, "packing a set");
  return backend_.Pack(set, copy);
}

absl::StatusOr<std::unique_ptr<Lane>> Watchdog::NewLane() {
  RETICLE_ASSIGN_OR_RETURN(std::unique_ptr<Lane> lane, backend_.NewLane());
  return std::make_unique<WatchedLane>(*this, std::move(lane));
}

}  // namespace reticle::engine
