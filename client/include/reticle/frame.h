// What goes into a frame: a scene and its samples.
#ifndef RETICLE_FRAME_H_
#define RETICLE_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle {

// A view of a whole scene, row after row. The library finds what has changed. Only that is summed
// again, and a server is sent only those parts of it that the samples read.
class Scene {
 public:
  // From a vector, an array or a span of pixels.
  template <std::ranges::contiguous_range Pixels>
    requires Pixel<std::ranges::range_value_t<Pixels>>
  Scene(const Pixels& pixels)  // NOLINT(google-explicit-constructor)
      : Scene(kPixelTypeOf<std::ranges::range_value_t<Pixels>>, std::as_bytes(std::span(pixels))) {}

  Scene(PixelType type, std::span<const std::byte> bytes) : type_(type), bytes_(bytes) {}

  // Promises that outside `rects` this scene equals that of the session's previous call, which
  // saves the search. No rectangles means no change. The first scene of a session is searched all
  // the same. If the promise is false, the radiances may be those of older pixels.
  Scene ChangedOnlyIn(std::span<const Rect> rects) const {
    Scene scene = *this;
    scene.changes_ = rects;
    return scene;
  }

  PixelType type() const { return type_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  const std::optional<std::span<const Rect>>& changes() const { return changes_; }

 private:
  PixelType type_;
  std::span<const std::byte> bytes_;
  std::optional<std::span<const Rect>> changes_;
};

// One of a session's attached sets.
enum class SetId : uint32_t {};

// The mask positions of one frame.
struct Samples {
  // `count` reticles in a row from `first`, wrapping at the end of the set, centred on the scene.
  static Samples Spin(SetId set, int32_t first, int32_t count) {
    return {.set = set, .first = first, .count = count};
  }

  // Any reticles, each at its own offset; with no offsets, centred.
  static Samples Conical(SetId set, std::vector<int32_t> indices,
                         std::vector<Offset> offsets = {}) {
    return {.set = set, .indices = std::move(indices), .offsets = std::move(offsets)};
  }

  // A template, attached with a Recipe, at any angles: degrees, counter-clockwise as displayed.
  static Samples AtAngles(SetId set, std::vector<double> degrees,
                          std::vector<Offset> offsets = {}) {
    return {.set = set, .degrees = std::move(degrees), .offsets = std::move(offsets)};
  }

  SetId set{};
  // The masks are the first of these that is not empty: `degrees`, `indices`, `count` from `first`.
  int32_t first = 0;
  int32_t count = 0;
  std::vector<int32_t> indices = {};
  std::vector<double> degrees = {};
  std::vector<Offset> offsets = {};  // One for each sample, or none.
};

}  // namespace reticle

#endif  // RETICLE_FRAME_H_
