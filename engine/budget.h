#ifndef RETICLE_ENGINE_BUDGET_H_
#define RETICLE_ENGINE_BUDGET_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "util/mutex.h"

namespace reticle::engine {

// Memory, or places for sessions, reserved before use. Thread-safe. It must outlive its
// reservations.
class Budget {
 public:
  struct Settings {
    std::string name;  // Such as "device memory".
    bool in_bytes = true;
    int64_t capacity = 0;
    std::string flag;  // The flag of reticled that sets the capacity, for errors to name.
    int64_t tenant_capacity = 0;  // 0 is no bound.
    std::string tenant_flag;
  };

  struct Refund {
    int64_t* tenant_used;
    int64_t amount;
    void operator()(Budget* budget) const;
  };
  // Gives its amount back when it is reset or destroyed.
  using Reservation = std::unique_ptr<Budget, Refund>;

  // How much would have to be given back for an amount to fit.
  struct Shortfall {
    int64_t by_anyone = 0;
    int64_t by_tenant = 0;
  };

  explicit Budget(Settings settings) : settings_(std::move(settings)) {}

  static int64_t AmountOf(const Reservation& reservation) {
    return reservation ? reservation.get_deleter().amount : 0;
  }

  // Returns null if the amount does not fit.
  Reservation TryReserve(const std::string& tenant, int64_t amount);

  // RESOURCE_EXHAUSTED if the amount does not fit now, and OUT_OF_RANGE if it never will. The error
  // says what was asked for and what is free.
  absl::StatusOr<Reservation> Reserve(const std::string& tenant, int64_t amount,
                                      absl::string_view purpose);

  // Changes a reservation, which may be null, to `amount`, for no tenant in particular. It grows
  // only if all that is then used is within `ceiling`, which may be past the capacity.
  bool Resize(Reservation& reservation, int64_t amount, int64_t ceiling);

  Shortfall Missing(const std::string& tenant, int64_t amount);

  // The most that the tenant could reserve now.
  int64_t Room(const std::string& tenant) const;

  int64_t capacity() const { return settings_.capacity; }
  int64_t used() const;

 private:
  Shortfall MissingLocked(const std::string& tenant, int64_t amount)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Reservation Take(const std::string& tenant, int64_t amount) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Settings settings_;

  mutable Mutex mutex_;
  int64_t used_ ABSL_GUARDED_BY(mutex_) = 0;
  // Entries are never erased, because reservations point to them. Only the operator can add a
  // tenant, so they are few.
  std::map<std::string, int64_t> tenant_used_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_BUDGET_H_
