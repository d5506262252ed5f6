#include "engine/reticle_store.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/str_cat.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::engine {

ReticleStore::ReticleStore(Backend& backend, const Options& options, Observer& observer)
    : backend_(backend),
      options_(options),
      observer_(observer),
      budget_({.name = "device memory",
               .capacity = options.device_bytes,
               .flag = "--device-memory",
               .tenant_capacity = options.tenant_device_bytes,
               .tenant_flag = "--max-tenant-memory"}) {}

ReticleStore::Claim::~Claim() {
  store_.EndClaims([&](const SetKey&, const Claimed& claim) { return claim.serial == serial_; });
}

void ReticleStore::Claim::Renew(Duration earned) {
  const MutexLock lock(store_.mutex_);
  const auto claim = store_.claims_.find(key_);
  if (claim != store_.claims_.end() && claim->second.serial == serial_) {
    claim->second.renewed = std::min(claim->second.renewed + earned, store_.options_.now());
  }
}

ReticleStore::Lease ReticleStore::Claim::Publish(Allocation pixels, float least, float greatest) {
  Lease lease;
  {
    const MutexLock lock(store_.mutex_);
    const auto [entry, is_new] = store_.entries_.try_emplace(key_);
    if (is_new) {
      entry->second.stored = {
          {reinterpret_cast<const float*>(pixels.memory.get()), key_.shape}, least, greatest};
      entry->second.allocation = std::move(pixels);
      entry->second.place = store_.unused_.end();
    }
    lease = store_.NewLease(entry);
  }
  // The set now exists, so its waiters are woken even if another session has taken over the claim.
  store_.EndClaims([&](const SetKey& key, const Claimed&) { return !(key < key_ || key_ < key); });
  return lease;
}

std::variant<ReticleStore::Lease, std::unique_ptr<ReticleStore::Claim>, ReticleStore::Wait>
ReticleStore::Find(const SetKey& key, std::function<void()> try_again) {
  const MutexLock lock(mutex_);
  if (const auto entry = entries_.find(key); entry != entries_.end()) return NewLease(entry);
  const auto [claim, is_new] = claims_.try_emplace(key);
  if (!is_new) {
    claim->second.waiters.push_back(std::move(try_again));
    return Wait{};
  }
  claim->second = {++claims_made_, options_.now()};
  return std::make_unique<Claim>(*this, key, claims_made_);
}

absl::StatusOr<Allocation> ReticleStore::Allocate(const std::string& tenant, int64_t bytes,
                                                  absl::string_view purpose) {
  const int64_t footprint = backend_.Footprint(bytes);
  std::vector<DeviceMemory> evicted;
  Allocation allocation;
  {
    const MutexLock lock(mutex_);
    evicted = Evict(tenant, budget_.Missing(tenant, footprint));
    RETICLE_ASSIGN_OR_RETURN(allocation.reservation, budget_.Reserve(tenant, footprint, purpose));
  }
  evicted.clear();
  absl::StatusOr<DeviceMemory> memory = backend_.Allocate(bytes);
  if (absl::IsResourceExhausted(memory.status())) {
    // Another program has taken memory that the budget counted on.
    {
      const MutexLock lock(mutex_);
      evicted = Evict(tenant, {.by_anyone = cached_bytes_});
    }
    evicted.clear();
    memory = backend_.Allocate(bytes);
  }
  if (!memory.ok()) {
    return absl::Status(memory.status().code(),
                        absl::StrCat(purpose, " needs ", ByteSize(bytes),
                                     " of the device memory: ", memory.status().message()));
  }
  allocation.memory = *std::move(memory);
  return allocation;
}

void ReticleStore::Tick() {
  const Time cutoff = options_.now() - options_.upload_patience;
  EndClaims([&](const SetKey&, const Claimed& claim) { return claim.renewed < cutoff; });
}

ReticleStore::Stats ReticleStore::stats() const {
  const MutexLock lock(mutex_);
  return {std::ssize(entries_), leases_, cached_bytes_};
}

ReticleStore::Lease ReticleStore::NewLease(Entries::iterator entry) {
  Entry& held = entry->second;
  if (held.place != unused_.end()) {
    unused_.erase(std::exchange(held.place, unused_.end()));
    cached_bytes_ -= Footprint(entry->first);
  }
  ++held.leases;
  ++leases_;
  return {&held.stored, [this, entry](const StoredSet*) { EndLease(entry); }};
}

void ReticleStore::EndLease(Entries::iterator entry) {
  const MutexLock lock(mutex_);
  --leases_;
  if (--entry->second.leases > 0) return;
  entry->second.place = unused_.insert(unused_.end(), &entry->first);
  cached_bytes_ += Footprint(entry->first);
}

void ReticleStore::EndClaims(const std::function<bool(const SetKey&, const Claimed&)>& ends) {
  Waiters waiters;
  {
    const MutexLock lock(mutex_);
    for (auto claim = claims_.begin(); claim != claims_.end();) {
      if (!ends(claim->first, claim->second)) {
        ++claim;
        continue;
      }
      std::ranges::move(claim->second.waiters, std::back_inserter(waiters));
      claim = claims_.erase(claim);
    }
  }
  for (const auto& try_again : waiters) try_again();
}

std::vector<DeviceMemory> ReticleStore::Evict(const std::string& tenant,
                                              Budget::Shortfall missing) {
  std::set<const SetKey*> victims;
  for (auto key = unused_.begin(); key != unused_.end() && missing.by_tenant > 0; ++key) {
    if ((*key)->tenant != tenant) continue;
    victims.insert(*key);
    missing.by_tenant -= Footprint(**key);
    missing.by_anyone -= Footprint(**key);
  }
  for (auto key = unused_.begin(); key != unused_.end() && missing.by_anyone > 0; ++key) {
    if (victims.insert(*key).second) missing.by_anyone -= Footprint(**key);
  }
  if (missing.by_anyone > 0 || missing.by_tenant > 0) return {};

  std::vector<DeviceMemory> evicted;
  for (const SetKey* key : victims) {
    const auto entry = entries_.find(*key);
    cached_bytes_ -= Footprint(*key);
    unused_.erase(entry->second.place);
    evicted.push_back(std::move(entry->second.allocation.memory));
    entries_.erase(entry);
    observer_.SetEvicted();
  }
  return evicted;
}

}  // namespace reticle::engine
