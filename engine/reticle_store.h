#ifndef RETICLE_ENGINE_RETICLE_STORE_H_
#define RETICLE_ENGINE_RETICLE_STORE_H_

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "core/backend.h"
#include "engine/budget.h"
#include "engine/observer.h"
#include "engine/options.h"
#include "reticle/digest.h"
#include "util/mutex.h"

namespace reticle::engine {

// Device memory, and its place in the budget.
struct Allocation {
  Budget::Reservation reservation;
  DeviceMemory memory;
};

// Names a set in the store. The tenant is part of the name, so that no tenant can learn what
// another holds.
struct SetKey {
  std::string tenant;
  Digest digest;
  SetShape shape;
  std::optional<Interpolation> made_by;  // If set, the digest is that of its template.

  friend bool operator<(const SetKey& a, const SetKey& b) {
    const auto parts = [](const SetKey& k) {
      return std::tie(k.digest, k.tenant, k.shape.count, k.shape.reticle.height,
                      k.shape.reticle.width, k.made_by);
    };
    return parts(a) < parts(b);
  }
};

struct StoredSet {
  DeviceSet set;
  // The range of the pixels, if it is an uploaded set of one, which may serve as a template.
  float least = 0;
  float greatest = 0;
};

// The device's memory, and the sets that sessions share in it. A set that none is using stays
// until its memory is wanted. Thread-safe; calls may block. It must outlive what it hands out.
class ReticleStore {
 public:
  // Keeps a set on the device.
  using Lease = std::shared_ptr<const StoredSet>;

  // The right to upload or make a set. Other sessions that want the set wait for the holder. A
  // claim lapses when it is destroyed, or if it is not renewed within Options::upload_patience.
  class Claim {
   public:
    Claim(ReticleStore& store, SetKey key, uint64_t serial)
        : store_(store), key_(std::move(key)), serial_(serial) {}
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    const SetKey& key() const { return key_; }
    // Delays the lapse by `earned`, but to no later than Options::upload_patience from now.
    void Renew(Duration earned);

    // Adds the finished, checked set, even if the claim has lapsed. If another got there first,
    // that one is used.
    Lease Publish(Allocation pixels, float least, float greatest);

   private:
    ReticleStore& store_;
    const SetKey key_;
    const uint64_t serial_;
  };

  struct Wait {};

  struct Stats {
    int64_t sets = 0;
    int64_t leases = 0;
    int64_t cached_bytes = 0;  // In the sets that have no lease.
  };

  ReticleStore(Backend& backend, const Options& options, Observer& observer);

  // Returns a Lease if the store has the set, or else a Claim if the caller is to provide it. If
  // another session holds the claim it returns Wait, and calls `try_again` once, later, on any
  // thread.
  std::variant<Lease, std::unique_ptr<Claim>, Wait> Find(const SetKey& key,
                                                         std::function<void()> try_again);

  // Evicts unused sets, the longest unused first, but only if that makes enough room.
  absl::StatusOr<Allocation> Allocate(const std::string& tenant, int64_t bytes,
                                      absl::string_view purpose);

  // Ends the claims that were not renewed in time.
  void Tick();

  Stats stats() const;
  const Budget& budget() const { return budget_; }

 private:
  struct Entry;
  using Entries = std::map<SetKey, Entry>;
  struct Entry {
    Allocation allocation;
    StoredSet stored;
    int64_t leases = 0;
    std::list<const SetKey*>::iterator place;  // In unused_, while it has no lease.
  };

  using Waiters = std::vector<std::function<void()>>;
  struct Claimed {
    uint64_t serial = 0;
    Time renewed;
    Waiters waiters;
  };

  Lease NewLease(Entries::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndLease(Entries::iterator entry);
  // Ends the claims that `ends` picks, and wakes their waiters.
  void EndClaims(const std::function<bool(const SetKey&, const Claimed&)>& ends);
  // The caller frees the memory, without the lock.
  std::vector<DeviceMemory> Evict(const std::string& tenant, Budget::Shortfall missing)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t Footprint(const SetKey& key) const { return backend_.Footprint(key.shape.bytes()); }

  Backend& backend_;
  const Options& options_;
  Observer& observer_;
  Budget budget_;

  mutable Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  std::list<const SetKey*> unused_ ABSL_GUARDED_BY(mutex_);  // The longest unused first.
  std::map<SetKey, Claimed> claims_ ABSL_GUARDED_BY(mutex_);
  uint64_t claims_made_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t leases_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t cached_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_RETICLE_STORE_H_
