// What goes into a frame: a scene, any layers over it, and its samples.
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
#include "reticle/gpu_images.h"
#include "reticle/layer_mode.h"
#include "reticle/pixel_type.h"

namespace reticle {

// One of a session's attached sets. Any other session refuses it.
enum class SetId : uint32_t {};

// An image of an attached set, of any shape, to be drawn over a scene. docs/layers.md defines it.
struct Layer {
  SetId set{};
  int32_t index = 0;
  // The image lies where a reticle would at this offset, and may hang over the scene's edge.
  double dx = 0;
  double dy = 0;
  // The image is turned counter-clockwise, in degrees, and magnified, about its own centre.
  double angle = 0;
  double scale = 1;
  double gain = 1;
  LayerMode mode = LayerMode::kAdd;
};

// A view of a whole scene, row after row. The library finds what has changed. Only that is summed
// again, and a server is sent only those parts of it that the samples read. While all those parts
// keep changing, Process keeps no copy to compare with, so they are sent once more when they stop.
class Scene {
 public:
  // From a vector, an array or a span of pixels.
  template <std::ranges::contiguous_range Pixels>
    requires Pixel<std::ranges::range_value_t<Pixels>>
  Scene(const Pixels& pixels)  // NOLINT(google-explicit-constructor)
      : Scene(kPixelTypeOf<std::ranges::range_value_t<Pixels>>, std::as_bytes(std::span(pixels))) {}

  Scene(PixelType type, std::span<const std::byte> bytes) : type_(type), bytes_(bytes) {}

  // One image on a GPU. The engine in this process reads it there, with no search for changes. For
  // a pool, or the CPU, it is first copied to the host.
  Scene(GpuImages image)  // NOLINT(google-explicit-constructor)
      : type_(image.type), on_gpu_(std::move(image)) {}

  // All zeros, in the session's shape and type: something to draw layers over.
  static Scene Dark() {
    Scene scene(PixelType::kFloat32, {});
    scene.dark_ = true;
    return scene;
  }

  // This scene with the layers drawn over it in order, by the node. The layers are not copied.
  Scene With(std::span<const Layer> layers) const {
    Scene scene = *this;
    scene.layers_ = layers;
    return scene;
  }

  // Promises that outside `rects` this scene equals that of the session's previous call, which
  // saves the search. No rectangles means no change. The first scene of a session is searched all
  // the same. If the promise is false, the radiances may be those of older pixels, until a call
  // that makes no promise. The promise does not cover the layers.
  Scene ChangedOnlyIn(std::span<const Rect> rects) const {
    Scene scene = *this;
    scene.changes_ = rects;
    return scene;
  }

  PixelType type() const { return type_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  const std::optional<std::span<const Rect>>& changes() const { return changes_; }
  std::span<const Layer> layers() const { return layers_; }
  bool is_dark() const { return dark_; }
  const std::optional<GpuImages>& on_gpu() const { return on_gpu_; }

 private:
  PixelType type_;
  std::span<const std::byte> bytes_;
  std::optional<GpuImages> on_gpu_;
  std::optional<std::span<const Rect>> changes_;
  std::span<const Layer> layers_;
  bool dark_ = false;
};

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

  // The same masks at offsets that may lie between pixels: one for each sample, or one for them
  // all.
  Samples At(std::vector<SubpixelOffset> where) const {
    Samples samples = *this;
    samples.offsets.clear();
    samples.subpixel_offsets = std::move(where);
    return samples;
  }
  Samples At(double dx, double dy) const { return At({SubpixelOffset{dx, dy}}); }

  SetId set{};
  // The masks are the first of these that is not empty: `degrees`, `indices`, `count` from `first`.
  int32_t first = 0;
  int32_t count = 0;
  std::vector<int32_t> indices = {};
  std::vector<double> degrees = {};
  std::vector<Offset> offsets = {};                   // One for each sample, or none.
  std::vector<SubpixelOffset> subpixel_offsets = {};  // Replaces `offsets`: see At.
};

}  // namespace reticle

#endif  // RETICLE_FRAME_H_
