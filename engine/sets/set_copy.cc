#include "engine/sets/set_copy.h"

#include "core/planning/products.h"

namespace reticle::engine {
namespace {

// Making a copy takes about as long as this many uses lose without it.
constexpr int kScansBeforeDecoding = 64;
constexpr int kStacksBeforePacking = 2;
// In place, the host program's own arrays may need the memory, and cannot take it back.
constexpr int64_t kMostPackedBytes = 512 << 20;

}  // namespace

bool SetCopy::Suits(const DeviceSet& set, const BackendInfo& backend) {
  if (set.encoding == Encoding::kSparse) return false;
  if (!backend.shares_host_memory) return set.encoding == Encoding::kFloats;
  return set.encoding != Encoding::kFloats && set.shape.bytes() <= kCachedSetBytes;
}

DeviceMemory SetCopy::Use(Scan& scan) {
  DeviceSet& set = scan.set;
  const bool is_bits = set.encoding == Encoding::kBits;
  if (set.encoding == Encoding::kFloats ||
      (is_bits && CountAtFirstOffset(scan.placements) == scan.placements.size())) {
    return nullptr;
  }
  DeviceMemory floats = Hold(kScansBeforeDecoding, set.shape.bytes(), [&](std::byte* copy) {
    const size_t width = set.shape.reticle.width;
    const std::span pixels(reinterpret_cast<float*>(copy), set.shape.pixels());
    for (size_t row = 0; row < pixels.size() / width; ++row) {
      DecodeRow(set.reticle(0) + row * set.row_bytes(),
                {set.values, is_bits ? kBitValues : kByteValues},
                pixels.subspan(row * width, width));
    }
    return true;
  });
  if (floats != nullptr) {
    set = {.pixels = floats.get(),
           .shape = set.shape,
           .zero_tiles = set.zero_tiles,
           .int8_bound = set.int8_bound};
  }
  return floats;
}

DeviceMemory SetCopy::Use(StackScan& stack) {
  DeviceSet& set = stack.scan.set;
  const int64_t bytes = backend_.PackedBytes(stack);
  if (bytes == 0 || bytes > kMostPackedBytes) return nullptr;
  // If the device has failed, the batch finds that out.
  DeviceMemory packed = Hold(kStacksBeforePacking, bytes,
                             [&](std::byte* copy) { return backend_.Pack(set, copy).ok(); });
  set.packed = packed.get();
  return packed;
}

DeviceMemory SetCopy::Hold(int uses_before, int64_t bytes,
                           absl::FunctionRef<bool(std::byte*)> fill) {
  const MutexLock lock(mutex_);
  DeviceMemory memory = copy_ != nullptr ? copy_->Hold() : nullptr;
  if (memory != nullptr || ++uses_without_ <= uses_before) return memory;
  uses_without_ = 0;
  copy_ = store_.AllocateSpare(tenant_, bytes);
  memory = copy_ != nullptr ? copy_->Hold() : nullptr;
  if (memory != nullptr && fill(memory.get())) return memory;
  copy_.reset();
  return nullptr;
}

void SetCopy::Drop() {
  const MutexLock lock(mutex_);
  copy_.reset();
  uses_without_ = 0;
}

}  // namespace reticle::engine
