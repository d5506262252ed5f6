// Sets that have shortcuts, and scenes that put those to the test.
#ifndef RETICLE_TESTS_SUPPORT_SPARSE_H_
#define RETICLE_TESTS_SUPPORT_SPARSE_H_

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/model/sparse_index.h"
#include "tests/support/images.h"

namespace reticle::test {

inline constexpr Encoding kEncodings[] = {Encoding::kFloats, Encoding::kBytes, Encoding::kBits};

// Values of one of the kinds that the kernels tell apart. The first is 0 in most of them.
inline std::vector<float> RandomValues(Random& random, Encoding encoding) {
  const int kind = random.Between(0, 3);
  if (encoding == Encoding::kBits) {
    return {kind == 0 ? -1.0F : 0.0F, kind == 1 ? random.Pixel<float>() : 1.0F};
  }
  std::vector<float> values = random.Pixels<float>(encoding == Encoding::kBytes ? 256 : 5000);
  for (int i = 1; i < 256 && encoding == Encoding::kBytes && kind > 0; ++i) {
    values[i] = static_cast<float>(kind == 1   ? i
                                   : kind == 2 ? i / 255.0
                                               : (i - (i > 127 ? 256 : 0)) / 4.0);
  }
  values[0] = 0;
  return values;
}

// It has few enough values for `encoding`, and half or most of its tiles hold only the first of
// them.
inline HostSet SparseSet(Random& random, SetShape shape, Encoding encoding) {
  const std::vector<float> values = RandomValues(random, encoding);
  HostSet set = FlatSet(shape, values[0]);
  const int32_t open_one_in = random.OneIn(2) ? 2 : 5;
  for (int32_t index = 0; index < shape.count; ++index) {
    for (int32_t tile = 0; tile < TileCount(shape.reticle); ++tile) {
      if (!random.OneIn(open_one_in)) continue;
      const Rect rect = TileRect(shape.reticle, tile);
      // Some tiles have a single open pixel, which is the easiest to overlook.
      const int64_t only =
          random.OneIn(3) ? random.Between(0, static_cast<int32_t>(rect.pixels()) - 1) : -1;
      for (int64_t i = 0; i < rect.pixels(); ++i) {
        if (only >= 0 && i != only) continue;
        set.reticle(
            index)[(rect.top + i / rect.width) * shape.reticle.width + rect.left + i % rect.width] =
            values[random.Between(only >= 0 ? 1 : 0, static_cast<int32_t>(values.size()) - 1)];
      }
    }
  }
  return set;
}

// Each reticle has a few boxes, with some or all of their pixels open. Some reticles have none.
inline HostSet MostlyZeroSet(Random& random, SetShape shape, bool of_integers = false) {
  HostSet set = FlatSet(shape, 0);
  for (int32_t index = 0; index < shape.count; ++index) {
    for (int boxes = random.Between(0, 3); boxes > 0; --boxes) {
      const Rect box = RandomRect(random, shape.reticle);
      const int64_t wanted = random.OneIn(4) ? 2000 : random.Between(1, 100);
      for (int64_t i = 0; i < std::min(wanted, 3 * box.pixels()); ++i) {
        const int64_t row = box.top + random.Between(0, box.height - 1);
        set.reticle(
            index)[row * shape.reticle.width + box.left + random.Between(0, box.width - 1)] =
            of_integers ? static_cast<float>(random.Between(-128, 127)) : random.Pixel<float>();
      }
    }
  }
  return set;
}

// The set as it is sent sparse.
inline std::vector<SparseRecord> RecordsOf(const HostSet& set) {
  std::vector<SparseRecord> records;
  const int64_t each = set.shape.reticle.pixels();
  for (int64_t i = 0; i < set.shape.pixels(); ++i) {
    if (set.pixels[i] != 0) records.push_back({static_cast<uint32_t>(i % each), set.pixels[i]});
    if ((i + 1) % each == 0) records.emplace_back();
  }
  return records;
}

// As DeviceSet::zero_tiles.
inline std::vector<uint8_t> ZeroTilesOf(const HostSet& set) {
  const Shape reticle = set.shape.reticle;
  std::vector<uint8_t> map(int64_t{TileCount(reticle)} * set.shape.count, 1);
  for (int64_t i = 0; i < set.shape.pixels(); ++i) {
    const int64_t tile =
        i % reticle.pixels() / reticle.width / 8 * TilesAcross(reticle) + i % reticle.width / 128;
    if (set.pixels[i] != 0) map[i / reticle.pixels() * TileCount(reticle) + tile] = 0;
  }
  return map;
}

// Makes one pixel in `within` NaN, infinite or -0, if the scene's type has such values.
inline void Spoil(Random& random, HostScene& scene, Rect within) {
  if (!IsFloat(scene.type)) return;
  constexpr double kOdd[] = {NAN, INFINITY, -INFINITY, -0.0};
  const int32_t row = within.top + random.Between(0, within.height - 1);
  const int32_t column = within.left + random.Between(0, within.width - 1);
  scene.at(row, column) = kOdd[random.Between(0, 3)];
}

inline void Spoil(Random& random, HostScene& scene) { Spoil(random, scene, scene.whole()); }

}  // namespace reticle::test

#endif  // RETICLE_TESTS_SUPPORT_SPARSE_H_
