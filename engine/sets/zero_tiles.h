#ifndef RETICLE_ENGINE_SETS_ZERO_TILES_H_
#define RETICLE_ENGINE_SETS_ZERO_TILES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/planning/placement.h"
#include "util/byte_rope.h"

namespace reticle::engine {

// Finds a set's tiles that are all 0, as its pixels go by. In a compact set it may miss some.
class ZeroTiles {
 public:
  // `values` is the table of a compact set.
  ZeroTiles(SetShape shape, std::span<const float> values);

  // Takes the next bytes of the set, which for floats are whole pixels.
  void Add(Bytes pixels);

  // Once all the bytes have been added, this is the map for DeviceSet::zero_tiles.
  std::span<const uint8_t> map() const { return map_; }
  // The share of the tiles that are all 0.
  double Share() const;

 private:
  bool AllZero(Bytes pixels) const;

  const SetShape shape_;
  const Encoding encoding_;
  // A pixel is 0 if each of its bytes is this one. In a float, the sign is not looked at.
  std::optional<std::byte> zero_;
  std::vector<uint8_t> map_;
  int64_t added_ = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_ZERO_TILES_H_
