#include "engine/sets/reticle_store.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/str_cat.h"
#include "engine/sets/decoded_set.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::engine {
namespace {

// About what the host keeps for each set, which for a tiny one is far more than its pixels.
constexpr int64_t kEntryBytes = 1024;

}  // namespace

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

ReticleStore::Spare::Spare(ReticleStore& store, std::string tenant, Allocation allocation)
    : store_(store), tenant_(std::move(tenant)), allocation_(std::move(allocation)) {
  const MutexLock lock(store_.mutex_);
  store_.spares_.insert(this);
}

ReticleStore::Spare::~Spare() {
  const MutexLock lock(store_.mutex_);
  store_.spares_.erase(this);
}

DeviceMemory ReticleStore::Spare::Hold() const {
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
  std::vector<Allocation> dropped;
  {
    const MutexLock lock(mutex_);
    Evict(tenant, DropSpares(tenant, budget_.Missing(tenant, footprint), dropped), dropped);
    if (dropped.empty()) return budget_.Reserve(tenant, footprint, purpose);
    making_room_ = true;
  }
  for (Allocation& allocation : dropped) allocation.FreeAndWait();
  const MutexLock lock(mutex_);
  making_room_ = false;
  return budget_.Reserve(tenant, footprint, purpose);
}

void ReticleStore::FreeAllUnused() {
  const MutexLock turn(room_mutex_);
  std::vector<Allocation> dropped;
  {
    const MutexLock lock(mutex_);
    DropSpares("", {.by_anyone = budget_.capacity()}, dropped);
    Evict("", {.by_anyone = cached_bytes_}, dropped);
  }
  for (Allocation& allocation : dropped) allocation.FreeAndWait();
}

std::unique_ptr<ReticleStore::Spare> ReticleStore::AllocateSpare(const std::string& tenant,
                                                                 int64_t bytes) {
  Budget::Reservation reservation;
  {
    const MutexLock lock(mutex_);
    if (!making_room_) reservation = budget_.TryReserve(tenant, backend_.Footprint(bytes));
  }
  if (reservation == nullptr) return nullptr;
  absl::StatusOr<DeviceMemory> memory = backend_.Allocate(bytes);
  if (!memory.ok()) return nullptr;
  return std::make_unique<Spare>(*this, tenant,
                                 Allocation(*std::move(memory), std::move(reservation)));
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
  const int64_t most = options_.unused_set_bytes;
  std::shared_ptr<DecodedSet> decoded;
  {
    const MutexLock lock(mutex_);
    --leases_;
    if (--entry->second.leases > 0) return;
    // One that is too large to keep goes first, so that it takes no others with it.
    const bool is_kept = most == 0 || Footprint(entry->first) + kEntryBytes <= most;
    entry->second.place = unused_.insert(is_kept ? unused_.end() : unused_.begin(), &entry->first);
    cached_bytes_ += Footprint(entry->first);
    decoded = entry->second.stored.decoded;
  }
  if (decoded != nullptr) decoded->Drop();  // It takes the lock itself.
  if (most > 0) TrimUnused(most);
}

void ReticleStore::TrimUnused(int64_t most) {
  const MutexLock turn(room_mutex_);
  while (true) {
    StoredSet evicted;  // Freed after the lock is released.
    const MutexLock lock(mutex_);
    if (cached_bytes_ + std::ssize(unused_) * kEntryBytes <= most) return;
    evicted = Remove(*unused_.front());
  }
}

StoredSet ReticleStore::Remove(const SetKey& key) {
  const auto entry = entries_.find(key);
  cached_bytes_ -= Footprint(key);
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
                                           std::vector<Allocation>& dropped) {
  for (auto next = spares_.begin();
       next != spares_.end() && (missing.by_anyone > 0 || missing.by_tenant > 0);) {
    Spare& spare = **next;
    const bool own = spare.tenant_ == tenant;
    if (!own && missing.by_anyone <= 0) {
      ++next;
      continue;
    }
    missing.by_anyone -= spare.allocation_.footprint();
    missing.by_tenant -= own ? spare.allocation_.footprint() : 0;
    dropped.push_back(std::exchange(spare.allocation_, {}));
    next = spares_.erase(next);
  }
  return missing;
}

void ReticleStore::Evict(const std::string& tenant, Budget::Shortfall missing,
                         std::vector<Allocation>& dropped) {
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
  if (missing.by_anyone > 0 || missing.by_tenant > 0) return;

  for (const SetKey* key : victims) {
    StoredSet evicted = Remove(*key);
    dropped.push_back(std::move(evicted.pixels));
    dropped.push_back(std::move(evicted.zero_tiles));
  }
}

}  // namespace reticle::engine
