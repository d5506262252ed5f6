#ifndef RETICLE_ENGINE_SETS_RETICLE_STORE_H_
#define RETICLE_ENGINE_SETS_RETICLE_STORE_H_

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "core/backend.h"
#include "engine/allocation.h"
#include "engine/budget.h"
#include "engine/observer.h"
#include "engine/options.h"
#include "reticle/digest.h"
#include "util/mutex.h"

namespace reticle::engine {

// Names a set in the store. The tenant is part of the name, so that no tenant can learn what
// another holds.
struct SetKey {
  std::string tenant;
  Digest digest;
  SetShape shape;
  std::optional<Interpolation> made_by;  // If set, the digest is that of its template.
  Encoding sent_as = Encoding::kFloats;  // The digest depends on the encoding.

  friend bool operator<(const SetKey& a, const SetKey& b) {
    const auto parts = [](const SetKey& k) {
      return std::tie(k.digest, k.tenant, k.shape.count, k.shape.reticle.height,
                      k.shape.reticle.width, k.made_by, k.sent_as);
    };
    return parts(a) < parts(b);
  }
};

class SetCopy;
class ReticleStore;

// Memory that the store takes back, before any set's, when it needs room.
class SpareMemory {
 public:
  SpareMemory(ReticleStore& store, std::string tenant, Allocation allocation);
  ~SpareMemory();
  SpareMemory(const SpareMemory&) = delete;
  SpareMemory& operator=(const SpareMemory&) = delete;

  // The memory, or null if it has been taken back. While the result lives the memory is not
  // freed, so keep it no longer than a batch.
  DeviceMemory Hold() const;

 private:
  friend class ReticleStore;

  ReticleStore& store_;
  const std::string tenant_;
  Allocation allocation_;  // Guarded by the store's mutex.
};

struct StoredSet {
  DeviceSet set;
  // The range of the pixels, if it is an uploaded set of one, which may serve as a template.
  float least = 0;
  float greatest = 0;
  double zero_share = 0;  // The share of its tiles that are all 0, if it has zero_tiles.

  Allocation pixels;
  Allocation zero_tiles = {};
  std::shared_ptr<SetCopy> copy = {};  // Null unless SetCopy::Suits.
  // The tiles and the reticles of its SparseIndex, if it has one. A dense set has them in spare
  // memory, with its entries after them.
  Allocation sparse = {};
  std::shared_ptr<SpareMemory> sparse_spare = {};
  int64_t sparse_tiles = 0;

  int64_t footprint() const {
    return pixels.footprint() + zero_tiles.footprint() + sparse.footprint();
  }
};

// The device's memory, and the sets that sessions share in it. A set that none is using stays
// until its memory is wanted, or Options::unused_set_bytes or kMostUnusedSets is passed.
// Thread-safe; calls may block. It must outlive what it hands out.
class ReticleStore {
 public:
  // About what the host keeps for each set, which for a tiny one is far more than its pixels.
  static constexpr int64_t kRecordBytes = 1024;
  // This bounds the records of the sets that none is using, which no session pays for.
  static constexpr int64_t kMostUnusedSets = 4096;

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
    // Keeps the claim for `earned` longer, but to at most Options::upload_patience from now.
    void Renew(Duration earned);

    // Adds the finished, checked set, even if the claim has lapsed. If another got there first,
    // that one is used.
    Lease Publish(StoredSet set);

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

  // Takes back spare memory as needed. Then it evicts unused sets, the longest unused first, but
  // only if that makes enough room. It waits for a batch that is using such spare memory, so the
  // caller must have none held.
  absl::StatusOr<Allocation> Allocate(const std::string& tenant, int64_t bytes,
                                      absl::string_view purpose);

  // Returns null unless the memory is free without evicting anything.
  std::unique_ptr<SpareMemory> AllocateSpare(const std::string& tenant, int64_t bytes);

  // Ends the claims that were not renewed in time.
  void Tick();

  Stats stats() const;
  const Budget& budget() const { return budget_; }

 private:
  friend class SpareMemory;

  // What is to be freed without the lock.
  struct Dropped {
    std::vector<Allocation> memory;
    std::vector<StoredSet> sets;  // What remains of those that were evicted.
  };
  struct Unused {
    const SetKey* key;
    int64_t footprint;
  };
  struct Entry;
  using Entries = std::map<SetKey, Entry>;
  struct Entry {
    StoredSet stored;
    int64_t leases = 0;
    std::list<Unused>::iterator place;  // In unused_, while it has no lease.
  };

  using Waiters = std::vector<std::function<void()>>;
  struct Claimed {
    uint64_t serial = 0;
    Time renewed;
    Waiters waiters;
  };

  Lease NewLease(Entries::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndLease(Entries::iterator entry);
  // Returns an unused set that must go for the rest to be within their limits, or null.
  const SetKey* FindExcess() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void TrimUnused();
  // Takes an unused set out of the store.
  StoredSet Remove(const SetKey& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Ends the claims that `ends` picks, and wakes their waiters.
  void EndClaims(const std::function<bool(const SetKey&, const Claimed&)>& ends);
  // Frees what must go for `footprint` to fit, and then reserves that.
  absl::StatusOr<Budget::Reservation> MakeRoom(const std::string& tenant, int64_t footprint,
                                               absl::string_view purpose);
  // Frees all the spare memory, and every set that none is using.
  void FreeAllUnused();
  // Both add to `dropped`. The first returns what is
  // still missing.
  Budget::Shortfall DropSpares(const std::string& tenant, Budget::Shortfall missing,
                               Dropped& dropped) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Evict(const std::string& tenant, Budget::Shortfall missing, Dropped& dropped)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Backend& backend_;
  const Options& options_;
  Observer& observer_;
  Budget budget_;

  // Held from choosing what to free until the room is reserved, so that nobody else takes it.
  Mutex room_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable Mutex mutex_;
  bool making_room_ ABSL_GUARDED_BY(mutex_) = false;
  std::set<SpareMemory*> spares_ ABSL_GUARDED_BY(mutex_);  // Those that have their memory.
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  std::list<Unused> unused_ ABSL_GUARDED_BY(mutex_);  // The longest unused first.
  std::map<SetKey, Claimed> claims_ ABSL_GUARDED_BY(mutex_);
  uint64_t claims_made_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t leases_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t cached_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_RETICLE_STORE_H_
