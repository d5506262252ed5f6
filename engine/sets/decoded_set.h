#ifndef RETICLE_ENGINE_SETS_DECODED_SET_H_
#define RETICLE_ENGINE_SETS_DECODED_SET_H_

#include <memory>
#include <string>

#include "core/backend.h"
#include "engine/sets/reticle_store.h"
#include "util/mutex.h"

namespace reticle::engine {

// A set of up to this size, as floats, stays in a processor's cache.
inline constexpr int64_t kCachedSetBytes = 16 << 20;

// A CPU is quicker with floats that are in its cache than with bytes, or with bits that are each at
// an offset of their own. So a small compact set that serves many such scans also gets a copy as
// floats, in spare memory. Thread-safe.
class DecodedSet {
 public:
  static bool Suits(const DeviceSet& set, const BackendInfo& backend);

  DecodedSet(ReticleStore& store, std::string tenant) : store_(store), tenant_(std::move(tenant)) {}

  // Call it for each scan of the set. If the copy is to serve it, it points the scan there and
  // returns the memory, which must be held until the scan has run.
  DeviceMemory Use(Scan& scan);

  // Frees the copy, when no session has the set any more.
  void Drop();

 private:
  // Making the copy takes as long as some tens of scans lose without it.
  static constexpr int kScansBeforeCopy = 64;

  ReticleStore& store_;
  const std::string tenant_;

  Mutex mutex_;
  std::unique_ptr<ReticleStore::Spare> copy_ ABSL_GUARDED_BY(mutex_);
  int scans_without_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_DECODED_SET_H_
