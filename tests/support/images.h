// Host images for tests, and seeded ways to fill them.
#ifndef RETICLE_TESTS_SUPPORT_IMAGES_H_
#define RETICLE_TESTS_SUPPORT_IMAGES_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <span>
#include <type_traits>
#include <vector>

#include "core/planning/placement.h"
#include "reticle/pixel_type.h"
#include "util/byte_rope.h"

namespace reticle::test {

// Uses only the engine's raw output, which the standard fixes, so a seed means the same everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int32_t Between(int32_t least, int32_t most) {
    return static_cast<int32_t>(least +
                                static_cast<int64_t>(engine_() % (int64_t{most} - least + 1)));
  }
  bool OneIn(int32_t n) { return Between(1, n) == 1; }
  double Signed() { return static_cast<double>(engine_() >> 11) * 0x1p-52 - 1; }

  // Over all of an integer type, or from -1 to 1.
  template <typename T>
  T Pixel() {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(engine_());
    } else {
      return static_cast<T>(Signed());
    }
  }

  template <typename T>
  std::vector<T> Pixels(int64_t count) {
    std::vector<T> pixels(count);
    for (T& pixel : pixels) pixel = Pixel<T>();
    return pixels;
  }

 private:
  std::mt19937_64 engine_;
};

// Every scene type converts to double exactly, so that is how a test holds any of them.
struct HostScene {
  Shape shape;
  PixelType type = PixelType::kFloat32;
  std::vector<double> values;

  double& at(int64_t row, int64_t column) { return values[row * shape.width + column]; }
  double at(int64_t row, int64_t column) const { return values[row * shape.width + column]; }

  // The pixels of `rect` as they travel.
  std::vector<std::byte> Pack(Rect rect) const {
    return WithPixelType(type, [&](auto zero) {
      std::vector<decltype(zero)> pixels;
      pixels.reserve(rect.pixels());
      for (int32_t row = rect.top; row < rect.top + rect.height; ++row) {
        for (int32_t column = rect.left; column < rect.left + rect.width; ++column) {
          pixels.push_back(static_cast<decltype(zero)>(at(row, column)));
        }
      }
      const Bytes bytes = std::as_bytes(std::span(pixels));
      return std::vector<std::byte>(bytes.begin(), bytes.end());
    });
  }

  Rect whole() const { return {0, 0, shape.height, shape.width}; }

  void Scramble(Random& random, Rect rect) {
    WithPixelType(type, [&](auto zero) {
      for (int32_t row = rect.top; row < rect.top + rect.height; ++row) {
        for (int32_t column = rect.left; column < rect.left + rect.width; ++column) {
          at(row, column) = random.Pixel<decltype(zero)>();
        }
      }
    });
  }
};

struct HostSet {
  SetShape shape;
  std::vector<float> pixels;

  std::span<float> reticle(int64_t index) {
    return std::span(pixels).subspan(index * shape.reticle.pixels(), shape.reticle.pixels());
  }
  float at(int64_t index, int64_t row, int64_t column) const {
    return pixels[(index * shape.reticle.height + row) * shape.reticle.width + column];
  }
};

inline HostScene FlatScene(Shape shape, PixelType type, double value) {
  return {shape, type, std::vector<double>(shape.pixels(), value)};
}

inline HostScene RandomScene(Random& random, Shape shape, PixelType type) {
  HostScene scene = FlatScene(shape, type, 0);
  scene.Scramble(random, scene.whole());
  return scene;
}

inline HostSet FlatSet(SetShape shape, float value) {
  return {shape, std::vector<float>(shape.pixels(), value)};
}

inline HostSet RandomSet(Random& random, SetShape shape) {
  return {shape, random.Pixels<float>(shape.pixels())};
}

// The golden images of docs/numerics.md.
inline double GoldenValue(int64_t i, int64_t multiplier) {
  return static_cast<double>(i * multiplier % 10007 - 5003) / 5003;
}

inline HostScene GoldenScene(Shape shape) {
  HostScene scene = FlatScene(shape, PixelType::kFloat64, 0);
  for (int64_t i = 0; i < shape.pixels(); ++i) scene.values[i] = GoldenValue(i, 7919);
  return scene;
}

inline HostSet GoldenSet(Shape shape) {
  HostSet set = FlatSet({shape, 1}, 0);
  for (int64_t i = 0; i < shape.pixels(); ++i)
    set.pixels[i] = static_cast<float>(GoldenValue(i, 104729));
  return set;
}

inline Rect RandomRect(Random& random, Shape within) {
  const int32_t top = random.Between(0, within.height - 1);
  const int32_t left = random.Between(0, within.width - 1);
  return {top, left, random.Between(1, within.height - top),
          random.Between(1, within.width - left)};
}

// For comparisons that tell -0 from 0 and one NaN from another.
inline std::vector<uint64_t> Bits(std::span<const double> values) {
  std::vector<uint64_t> bits;
  for (const double value : values) bits.push_back(std::bit_cast<uint64_t>(value));
  return bits;
}

}  // namespace reticle::test

#endif  // RETICLE_TESTS_SUPPORT_IMAGES_H_
