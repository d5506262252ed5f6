// Shapes and positions. Images are row-major with row 0 on top.
#ifndef RETICLE_GEOMETRY_H_
#define RETICLE_GEOMETRY_H_

#include <algorithm>
#include <cstdint>
#include <string>

namespace reticle {

struct Shape {
  int32_t height = 0;
  int32_t width = 0;

  constexpr int64_t pixels() const { return int64_t{height} * width; }
  friend bool operator==(Shape, Shape) = default;
};

// Where a reticle lies, in pixels from the centre of the scene: +dx is right and +dy is up.
struct Offset {
  int32_t dx = 0;
  int32_t dy = 0;

  friend bool operator==(Offset, Offset) = default;
};

// An offset that may lie between pixels. The reticle is then moved by bilinear interpolation.
struct SubpixelOffset {
  double dx = 0;
  double dy = 0;

  friend bool operator==(SubpixelOffset, SubpixelOffset) = default;
};

struct Rect {
  int32_t top = 0;
  int32_t left = 0;
  int32_t height = 0;
  int32_t width = 0;

  constexpr int64_t pixels() const { return int64_t{height} * width; }
  friend bool operator==(Rect, Rect) = default;
};

// What a reticle sees where it hangs over the edge of the scene.
enum class Edge {
  kError,  // A sample that hangs over the edge fails its frame.
  kZero,   // Pixels outside the scene are 0.
};

// Whether `rect` has at least one pixel, and none outside `shape`.
constexpr bool Contains(Shape shape, Rect rect) {
  return rect.top >= 0 && rect.left >= 0 && rect.height > 0 && rect.width > 0 &&
         int64_t{rect.top} + rect.height <= shape.height &&
         int64_t{rect.left} + rect.width <= shape.width;
}

// The pixels that are in both. If there are none, the result is all zeros.
constexpr Rect Intersection(Rect a, Rect b) {
  const int32_t top = std::max(a.top, b.top);
  const int32_t left = std::max(a.left, b.left);
  const int32_t bottom = std::min(a.top + a.height, b.top + b.height);
  const int32_t right = std::min(a.left + a.width, b.left + b.width);
  return top < bottom && left < right ? Rect{top, left, bottom - top, right - left} : Rect{};
}

// The least rectangle that has the pixels of both. Either may have none.
constexpr Rect BoxAround(Rect a, Rect b) {
  if (a.pixels() == 0 || b.pixels() == 0) return a.pixels() == 0 ? b : a;
  const int32_t top = std::min(a.top, b.top);
  const int32_t left = std::min(a.left, b.left);
  return {top, left, std::max(a.top + a.height, b.top + b.height) - top,
          std::max(a.left + a.width, b.left + b.width) - left};
}

std::string ToString(Shape shape);  // "512 x 640": height first.
std::string ToString(Rect rect);

}  // namespace reticle

#endif  // RETICLE_GEOMETRY_H_
