#include "engine/sets/decoded_set.h"

#include "core/planning/products.h"

namespace reticle::engine {

bool DecodedSet::Suits(const DeviceSet& set, const BackendInfo& backend) {
  return backend.shares_host_memory && set.encoding != Encoding::kFloats &&
         set.shape.bytes() <= kCachedSetBytes;
}

DeviceMemory DecodedSet::Use(Scan& scan) {
  DeviceSet& set = scan.set;
  const bool is_bits = set.encoding == Encoding::kBits;
  if (is_bits && CountAtFirstOffset(scan.placements) == scan.placements.size()) return nullptr;
  const MutexLock lock(mutex_);
  DeviceMemory floats = copy_ != nullptr ? copy_->Hold() : nullptr;
  if (floats == nullptr) {
    if (++scans_without_ <= kScansBeforeCopy) return nullptr;
    scans_without_ = 0;
    copy_ = store_.AllocateSpare(tenant_, set.shape.bytes());
    floats = copy_ != nullptr ? copy_->Hold() : nullptr;
    if (floats == nullptr) return nullptr;
    const size_t width = set.shape.reticle.width;
    const std::span pixels(reinterpret_cast<float*>(floats.get()), set.shape.pixels());
    for (size_t row = 0; row < pixels.size() / width; ++row) {
      DecodeRow(set.reticle(0) + row * set.row_bytes(),
                {set.values, is_bits ? kBitValues : kByteValues},
                pixels.subspan(row * width, width));
    }
  }
  set = {.pixels = floats.get(), .shape = set.shape, .zero_tiles = set.zero_tiles};
  return floats;
}

void DecodedSet::Drop() {
  const MutexLock lock(mutex_);
  copy_.reset();
  scans_without_ = 0;
}

}  // namespace reticle::engine
