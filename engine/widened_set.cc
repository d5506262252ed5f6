#include "engine/widened_set.h"

namespace reticle::engine {

bool WidenedSet::Suits(const DeviceSet& set, const BackendInfo& backend) {
  constexpr int64_t kMostCachedBytes = 16 << 20;
  return backend.shares_host_memory && set.encoding == Encoding::kBytes &&
         set.shape.bytes() <= kMostCachedBytes;
}

DeviceMemory WidenedSet::Use(DeviceSet& set) {
  const MutexLock lock(mutex_);
  DeviceMemory floats = copy_ != nullptr ? copy_->Pin() : nullptr;
  if (floats == nullptr) {
    if (++scans_without_ <= kScansBeforeCopy) return nullptr;
    scans_without_ = 0;
    copy_ = store_.AllocateSpare(tenant_, set.shape.bytes());
    floats = copy_ != nullptr ? copy_->Pin() : nullptr;
    if (floats == nullptr) return nullptr;
    // Rows of bytes have no padding, so the whole set is one.
    DecodeRow(set.reticle(0), {set.values, kByteValues},
              {reinterpret_cast<float*>(floats.get()), static_cast<size_t>(set.shape.pixels())});
  }
  set = {.pixels = floats.get(), .shape = set.shape, .zero_tiles = set.zero_tiles};
  return floats;
}

void WidenedSet::Drop() {
  const MutexLock lock(mutex_);
  copy_.reset();
  scans_without_ = 0;
}

}  // namespace reticle::engine
