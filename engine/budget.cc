#include "engine/budget.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "util/text.h"

namespace reticle::engine {

void Budget::Refund::operator()(Budget* budget) const {
  const MutexLock lock(budget->mutex_);
  budget->used_ -= amount;
  *tenant_used -= amount;
}

Budget::Reservation Budget::TryReserve(const std::string& tenant, int64_t amount) {
  const MutexLock lock(mutex_);
  const Shortfall missing = MissingLocked(tenant, amount);
  return missing.by_anyone > 0 || missing.by_tenant > 0 ? Reservation() : Take(tenant, amount);
}

absl::StatusOr<Budget::Reservation> Budget::Reserve(const std::string& tenant, int64_t amount,
                                                    absl::string_view purpose) {
  const MutexLock lock(mutex_);
  const Shortfall missing = MissingLocked(tenant, amount);
  if (missing.by_anyone == 0 && missing.by_tenant == 0) return Take(tenant, amount);

  const bool tenants_fault = missing.by_tenant > missing.by_anyone;
  const int64_t capacity = tenants_fault ? settings_.tenant_capacity : settings_.capacity;
  // What had to be held may have taken the use past the capacity.
  const int64_t left = amount - std::max(missing.by_tenant, missing.by_anyone);
  const auto text = [&](int64_t n) { return settings_.in_bytes ? ByteSize(n) : absl::StrCat(n); };
  return absl::Status(
      amount > capacity ? absl::StatusCode::kOutOfRange : absl::StatusCode::kResourceExhausted,
      absl::StrCat(purpose, " needs ", text(amount), " of the ", settings_.name, ", and ",
                   tenants_fault ? "this tenant" : "this node", " has ",
                   text(std::max<int64_t>(left, 0)), " of ", text(capacity), " free (reticled ",
                   tenants_fault ? settings_.tenant_flag : settings_.flag, ")"));
}

bool Budget::Resize(Reservation& reservation, int64_t amount, int64_t ceiling) {
  const int64_t growth = amount - AmountOf(reservation);
  if (amount == 0) reservation.reset();
  if (amount == 0 || growth == 0) return true;
  const MutexLock lock(mutex_);
  if (growth > 0 && growth > ceiling - used_) return false;
  if (reservation == nullptr) reservation = Take("", 0);
  Refund& refund = reservation.get_deleter();
  refund.amount = amount;
  *refund.tenant_used += growth;
  used_ += growth;
  return true;
}

Budget::Shortfall Budget::Missing(const std::string& tenant, int64_t amount) {
  const MutexLock lock(mutex_);
  return MissingLocked(tenant, amount);
}

int64_t Budget::Room(const std::string& tenant) const {
  const MutexLock lock(mutex_);
  const int64_t room = settings_.capacity - used_;
  if (settings_.tenant_capacity == 0) return room;
  const auto used = tenant_used_.find(tenant);
  return std::min(room,
                  settings_.tenant_capacity - (used != tenant_used_.end() ? used->second : 0));
}

int64_t Budget::used() const {
  const MutexLock lock(mutex_);
  return used_;
}

Budget::Shortfall Budget::MissingLocked(const std::string& tenant, int64_t amount) {
  Shortfall missing{.by_anyone = std::max<int64_t>(0, used_ + amount - settings_.capacity)};
  if (settings_.tenant_capacity > 0) {
    missing.by_tenant =
        std::max<int64_t>(0, tenant_used_[tenant] + amount - settings_.tenant_capacity);
  }
  return missing;
}

Budget::Reservation Budget::Take(const std::string& tenant, int64_t amount) {
  int64_t& tenant_used = tenant_used_[tenant];
  used_ += amount;
  tenant_used += amount;
  return Reservation(this, Refund{&tenant_used, amount});
}

}  // namespace reticle::engine
