#ifndef RETICLE_ENGINE_ALLOCATION_H_
#define RETICLE_ENGINE_ALLOCATION_H_

#include <cstdint>
#include <future>
#include <memory>
#include <utility>

#include "core/backend.h"
#include "engine/budget.h"

namespace reticle::engine {

// Device memory, and its reservation in the budget. That is refunded only after the memory has been
// freed, which is when the last copy of `memory` is gone.
class Allocation {
 public:
  Allocation() = default;

  // The reservation is null for memory that is not the engine's.
  Allocation(DeviceMemory memory, Budget::Reservation reservation)
      : footprint_(Budget::AmountOf(reservation)) {
    const auto owner =
        std::make_shared<Owner>(Owner{{}, std::move(reservation), std::move(memory)});
    refunded_ = owner->gone.get_future();
    memory_ = DeviceMemory(owner, owner->memory.get());
  }

  const DeviceMemory& memory() const { return memory_; }
  int64_t footprint() const { return memory_ != nullptr ? footprint_ : 0; }

  // Lets go of the memory, and waits until every copy has too and the budget has its place back.
  void FreeAndWait() {
    memory_.reset();
    if (refunded_.valid()) refunded_.wait();
  }

 private:
  // Its members are destroyed from the last to the first.
  struct Owner {
    std::promise<void> gone;  // It is never set: destroying it ends the wait.
    Budget::Reservation reservation;
    DeviceMemory memory;
  };

  int64_t footprint_ = 0;
  std::future<void> refunded_;
  DeviceMemory memory_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_ALLOCATION_H_
