// Host images for tests, and seeded ways to fill them.
#ifndef RETICLE_TESTS_SUPPORT_IMAGES_H_
#define RETICLE_TESTS_SUPPORT_IMAGES_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <span>
#include <type_traits>
#include <vector>

#include "core/numerics/pixels.h"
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

// These two follow IEEE 754's definition of binary16, and share no code with the kernels.
inline double ValueOfFloat16(int bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

// The value must be one that float16 has.
inline Float16 AsFloat16(double value) {
  const double size = std::abs(value);
  const int exponent = std::clamp(std::ilogb(size), -14, 15);
  const int bits = std::isnan(size) ? 0x7E00
                   : std::isinf(size)
                       ? 0x7C00
                       : (exponent + 14) * 1024 + static_cast<int>(std::ldexp(size, 10 - exponent));
  return {static_cast<uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0))};
}

// Every scene type converts to double exactly, so that is how a test holds any of them.
struct HostScene {
  Shape shape;
  PixelType type = PixelType::kFloat32;
  std::vector<double> values;

  double& at(int64_t row, int64_t column) { return values[row * shape.width + column]; }
  double at(int64_t row, int64_t column) const { return values[row * shape.width + column]; }

  // The pixels of `rect` as they travel.
  std::vector<std::byte> Pack(Rect rect) const {
    std::vector<std::byte> bytes(rect.pixels() * PixelBytes(type));
    WithStoredType(type, [&]<typename T>(T /*pixel*/) {
      auto* next = reinterpret_cast<T*>(bytes.data());
      for (int32_t row = rect.top; row < rect.top + rect.height; ++row) {
        for (int32_t column = rect.left; column < rect.left + rect.width; ++column) {
          if constexpr (std::is_same_v<T, Float16>) {
            *next++ = AsFloat16(at(row, column));
          } else {
            *next++ = static_cast<T>(at(row, column));
          }
        }
      }
    });
    for (auto pixel = bytes.begin(); IsBigEndian(type) && pixel != bytes.end();
         pixel += PixelBytes(type))
      std::reverse(pixel, pixel + PixelBytes(type));
    return bytes;
  }

  Rect whole() const { return {0, 0, shape.height, shape.width}; }

  void Scramble(Random& random, Rect rect) {
    WithStoredType(type, [&]<typename T>(T /*pixel*/) {
      for (int32_t row = rect.top; row < rect.top + rect.height; ++row) {
        for (int32_t column = rect.left; column < rect.left + rect.width; ++column) {
          if constexpr (std::is_same_v<T, Float16>) {
            at(row, column) = ValueOfFloat16(random.Pixel<uint16_t>() & 0xBFFF);  // Below 2.
          } else {
            at(row, column) = random.Pixel<T>();
          }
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
