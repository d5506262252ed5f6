#include "engine/sets/reticle_store.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/str_cat.h"
#include "engine/sets/set_copy.h"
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

ReticleStore::Lease ReticleStore::Claim::Publish(StoredSet set) {
  Lease lease;
  {
    const MutexLock lock(store_.mutex_);
    const auto [entry, is_new] = store_.entries_.try_emplace(key_);
    if (is_new) {
      entry->second.stored = std::move(set);
      entry->second.place = store_.unused_.end();
    }
    lease = store_.NewLease(entry);
  }
  // The set now exists, so its waiters are woken even if another session has taken over the claim.
  store_.EndClaims([&](const SetKey& key, const Claimed&) { return !(key < key_ || key_ < key); });
  return lease;
}

SpareMemory::SpareMemory(ReticleStore& store, std::string tenant, Allocation allocation)
    : store_(store), tenant_(std::move(tenant)), allocation_(std::move(allocation)) {
  const MutexLock lock(store_.mutex_);
  store_.spares_.insert(this);
}

SpareMemory::~SpareMemory() {
  const MutexLock lock(store_.mutex_);
  store_.spares_.erase(this);
}

DeviceMemory SpareMemory::Hold() const {
  const MutexLock lock(store_.mutex_);
  return allocation_.memory();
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
  RETICLE_ASSIGN_OR_RETURN(Budget::Reservation reservation,
                           MakeRoom(tenant, backend_.Footprint(bytes), purpose));
  absl::StatusOr<DeviceMemory> memory = backend_.Allocate(bytes);
  if (absl::IsResourceExhausted(memory.status())) {
    // Another program has taken memory that the budget counted on.
    FreeAllUnused();
    memory = backend_.Allocate(bytes);
  }
  if (!memory.ok()) {
    return absl::Status(memory.status().code(),
                        absl::StrCat(purpose, " needs ", ByteSize(bytes),
                                     " of the device memory: ", memory.status().message()));
  }
  return Allocation(*std::move(memory), std::move(reservation));
}

absl::StatusOr<Budget::Reservation> ReticleStore::MakeRoom(const std::string& tenant,
                                                           int64_t footprint,
                                                           absl::string_view purpose) {
  const MutexLock turn(room_mutex_);
  Dropped dropped;
  {
    const MutexLock lock(mutex_);
    Evict(tenant, DropSpares(tenant, budget_.Missing(tenant, footprint), dropped), dropped);
    if (dropped.memory.empty()) return budget_.Reserve(tenant, footprint, purpose);
    making_room_ = true;
  }
  for (Allocation& allocation : dropped.memory) allocation.FreeAndWait();
  const MutexLock lock(mutex_);
  making_room_ = false;
  return budget_.Reserve(tenant, footprint, purpose);
}

void ReticleStore::FreeAllUnused() {
  const MutexLock turn(room_mutex_);
  Dropped dropped;
  {
    const MutexLock lock(mutex_);
    DropSpares("", {.by_anyone = budget_.capacity()}, dropped);
    Evict("", {.by_anyone = cached_bytes_}, dropped);
  }
  for (Allocation& allocation : dropped.memory) allocation.FreeAndWait();
}

std::unique_ptr<SpareMemory> ReticleStore::AllocateSpare(const std::string& tenant, int64_t bytes) {
  Budget::Reservation reservation;
  {
    const MutexLock lock(mutex_);
    if (!making_room_) reservation = budget_.TryReserve(tenant, backend_.Footprint(bytes));
  }
  if (reservation == nullptr) return nullptr;
  absl::StatusOr<DeviceMemory> memory = backend_.Allocate(bytes);
  if (!memory.ok()) return nullptr;
  return std::make_unique<SpareMemory>(*this, tenant,
                                       Allocation(*std::move(memory), std::move(reservation)));
}

void ReticleStore::Tick() {
  const Time cutoff = options_.now() - options_.upload_patience;
  EndClaims([&](const SetKey&, const Claimed& claim) { return claim.renewed < cutoff; });
}

ReticleStore::Stats ReticleStore::stats() const {
  const MutexLock lock(mutex_);
  Stats stats{std::ssize(entries_), leases_, cached_bytes_};
  for (const Unused& unused : unused_) {
    const SpareMemory* spare = entries_.at(*unused.key).stored.sparse_spare.get();
    if (spare != nullptr) stats.cached_bytes += spare->allocation_.footprint();
  }
  return stats;
}

ReticleStore::Lease ReticleStore::NewLease(Entries::iterator entry) {
  Entry& held = entry->second;
  if (held.place != unused_.end()) {
    cached_bytes_ -= held.place->footprint;
    unused_.erase(std::exchange(held.place, unused_.end()));
  }
  ++held.leases;
  ++leases_;
  return {&held.stored, [this, entry](const StoredSet*) { EndLease(entry); }};
}

void ReticleStore::EndLease(Entries::iterator entry) {
  const int64_t most = options_.unused_set_bytes;
  std::shared_ptr<SetCopy> copy;
  bool has_excess = false;
  {
    const MutexLock lock(mutex_);
    --leases_;
    if (--entry->second.leases > 0) return;
    // One that is too large to keep goes first, so that it takes no others with it.
    const Unused unused{&entry->first, entry->second.stored.footprint()};
    const bool is_kept = most == 0 || unused.footprint + kRecordBytes <= most;
    entry->second.place = unused_.insert(is_kept ? unused_.end() : unused_.begin(), unused);
    cached_bytes_ += unused.footprint;
    has_excess = FindExcess() != nullptr;
    copy = entry->second.stored.copy;
  }
  if (copy != nullptr) copy->Drop();  // It takes the lock itself.
  if (has_excess) TrimUnused();
}

const SetKey* ReticleStore::FindExcess() const {
  const int64_t most = options_.unused_set_bytes;
  if (most > 0 && cached_bytes_ + std::ssize(unused_) * kRecordBytes > most) {
    return unused_.front().key;
  }
  if (std::ssize(unused_) <= kMostUnusedSets) return nullptr;
  // The smallest goes, so that a flood of tiny sets evicts none that takes long to upload.
  return std::ranges::min_element(unused_, {}, &Unused::footprint)->key;
}

void ReticleStore::TrimUnused() {
  const MutexLock turn(room_mutex_);
  while (true) {
    StoredSet evicted;  // Freed after the lock is released.
    const MutexLock lock(mutex_);
    const SetKey* excess = FindExcess();
    if (excess == nullptr) return;
    evicted = Remove(*excess);
  }
}

StoredSet ReticleStore::Remove(const SetKey& key) {
  const auto entry = entries_.find(key);
  cached_bytes_ -= entry->second.place->footprint;
  unused_.erase(entry->second.place);
  observer_.SetEvicted();
  return std::move(entries_.extract(entry).mapped().stored);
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

Budget::Shortfall ReticleStore::DropSpares(const std::string& tenant, Budget::Shortfall missing,
                                           Dropped& dropped) {
  for (auto next = spares_.begin();
       next != spares_.end() && (missing.by_anyone > 0 || missing.by_tenant > 0);) {
    SpareMemory& spare = **next;
    const bool own = spare.tenant_ == tenant;
    if (!own && missing.by_anyone <= 0) {
      ++next;
      continue;
    }
    missing.by_anyone -= spare.allocation_.footprint();
    missing.by_tenant -= own ? spare.allocation_.footprint() : 0;
    dropped.memory.push_back(std::exchange(spare.allocation_, {}));
    next = spares_.erase(next);
  }
  return missing;
}

void ReticleStore::Evict(const std::string& tenant, Budget::Shortfall missing, Dropped& dropped) {
  std::set<const SetKey*> victims;
  for (auto set = unused_.begin(); set != unused_.end() && missing.by_tenant > 0; ++set) {
    if (set->key->tenant != tenant) continue;
    victims.insert(set->key);
    missing.by_tenant -= set->footprint;
    missing.by_anyone -= set->footprint;
  }
  for (auto set = unused_.begin(); set != unused_.end() && missing.by_anyone > 0; ++set) {
    if (victims.insert(set->key).second) missing.by_anyone -= set->footprint;
  }
  if (missing.by_anyone > 0 || missing.by_tenant > 0) return;

  for (const SetKey* key : victims) {
    StoredSet evicted = Remove(*key);
    dropped.memory.push_back(std::move(evicted.pixels));
    dropped.memory.push_back(std::move(evicted.zero_tiles));
    dropped.memory.push_back(std::move(evicted.sparse));
    dropped.sets.push_back(std::move(evicted));
  }
}

}  // namespace reticle::engine
