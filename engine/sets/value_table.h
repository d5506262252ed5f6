#ifndef RETICLE_ENGINE_SETS_VALUE_TABLE_H_
#define RETICLE_ENGINE_SETS_VALUE_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/numerics/encoding.h"

namespace reticle::engine {

// Finds out whether a set of float32 pixels has few enough values for a compact encoding, and then
// encodes it. -0 counts as 0, since the sign of a zero never reaches a radiance.
class ValueTable {
 public:
  // Takes the next pixels, which are finite. It soon returns once there are too many values.
  void Add(std::span<const float> pixels);

  // Call once, after the last pixel. It returns the table: 2 values, or 256, or none if the set
  // has more.
  std::vector<float> Finish();

  // After Finish, writes whole rows of the set's pixels in the encoding that it chose.
  void Encode(std::span<const float> pixels, int32_t width, std::byte* codes);

 private:
  static constexpr uint32_t kEmpty = 0xFFFFFFFF;  // The bits of a NaN, which no pixel has.
  static constexpr int kSlotBits = 12;

  // The slot that has these bits, or else the empty one where they belong.
  size_t SlotOf(uint32_t bits) const;
  bool too_many() const { return found_.size() > kByteValues; }

  std::vector<uint32_t> found_;  // The bits of each value.
  // A hash table from those bits to their codes.
  std::vector<uint32_t> keys_ = std::vector<uint32_t>(1 << kSlotBits, kEmpty);
  std::array<uint8_t, 1 << kSlotBits> codes_{};
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_VALUE_TABLE_H_
