#ifndef RETICLE_ENGINE_SHORTCUT_MEMORY_H_
#define RETICLE_ENGINE_SHORTCUT_MEMORY_H_

#include <cstdint>

#include "engine/budget.h"
#include "engine/resources.h"

namespace reticle::engine {

// A reservation of host memory for a shortcut, which the engine can do without. It counts against
// the host's budget, and also against the share of that which all shortcuts together may take.
class ShortcutMemory {
 public:
  // A shortcut that a session has only one of may hold this much with no reservation.
  static constexpr int64_t kUnreservedBytes = 32 << 10;

  // Changes the reservation to `bytes`. If there is no room it returns false, and holds nothing.
  bool Resize(Resources& resources, int64_t bytes) {
    Budget& share = resources.shortcut_share();
    Budget& host = resources.host_memory();
    if (share.Resize(of_share_, bytes, share.capacity()) &&
        host.Resize(of_host_, bytes, host.capacity())) {
      return true;
    }
    *this = {};
    return false;
  }

  // The same for a shortcut that a session has only one of.
  bool ResizeIfLarge(Resources& resources, int64_t bytes) {
    return Resize(resources, bytes > kUnreservedBytes ? bytes : 0);
  }

 private:
  Budget::Reservation of_share_;
  Budget::Reservation of_host_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SHORTCUT_MEMORY_H_
