#ifndef RETICLE_ENGINE_SETS_SET_COPY_H_
#define RETICLE_ENGINE_SETS_SET_COPY_H_

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "core/backend.h"
#include "engine/sets/reticle_store.h"
#include "util/mutex.h"

namespace reticle::engine {

// A set of up to this size, as floats, stays in a processor's cache.
inline constexpr int64_t kCachedSetBytes = 16 << 20;

// A set that is used often also gets a copy, in spare memory, in the form that its device reads
// soonest. Thread-safe.
//
// - A CPU is quicker with floats that are in its cache than with bytes, or with bits that are each
//   at an offset of their own. So a small compact set is decoded.
// - A GPU's float64 products read their reticles packed, so a set of floats is kept so.
class SetCopy {
 public:
  static bool Suits(const DeviceSet& set, const BackendInfo& backend);

  SetCopy(Backend& backend, ReticleStore& store, std::string tenant)
      : backend_(backend), store_(store), tenant_(std::move(tenant)) {}

  // Call one of these for each scan or stack of the set. If the copy is to serve it, they point it
  // there and return the memory, which must be held until it has run.
  DeviceMemory Use(Scan& scan);
  DeviceMemory Use(StackScan& stack);

  // Frees the copy, when no session has the set any more.
  void Drop();

 private:
  // Returns the copy, or null. It is made, by `fill`, once so many uses have gone without it.
  DeviceMemory Hold(int uses_before, int64_t bytes, absl::FunctionRef<bool(std::byte*)> fill);

  Backend& backend_;
  ReticleStore& store_;
  const std::string tenant_;

  Mutex mutex_;
  std::unique_ptr<SpareMemory> copy_ ABSL_GUARDED_BY(mutex_);
  int uses_without_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_SET_COPY_H_
