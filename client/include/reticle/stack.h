#ifndef RETICLE_STACK_H_
#define RETICLE_STACK_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"
#include "reticle/gpu_images.h"
#include "reticle/pixel_type.h"

namespace reticle {

// Many scenes of a session's shape, for Session::ProcessStack. It is a view: what it refers to must
// outlive the call.
class Stack {
 public:
  // In place, packed frames are read where they lie, whether they are row-major or column-major.
  using Strides = ImageStrides;
  using Axis = ImageStrides::Axis;

  // Fills `pixels` with `count` frames from `first`, row after row. It is called for each block in
  // order, on another thread, while the block before is being computed. Its error ends the stack.
  using Read =
      std::function<absl::Status(int64_t first, int64_t count, std::span<std::byte> pixels)>;
  struct Reader {
    int64_t frames = 0;
    Read read;
  };

  // Frames that lie one after another, and room for a row of radiances for each. Both must last
  // until the block's last row has been taken.
  struct Block {
    std::span<const std::byte> pixels;
    std::span<double> radiances;
    // How many frames follow the block, if that is known. A pool deals the stack better for it.
    std::optional<int64_t> frames_after = {};
    std::span<const SubpixelOffset> offsets = {};  // One for each frame, or none: see At.
  };
  // Gives the next block, or an empty one at the end, and so serves a stack of unknown length. It
  // is called on the caller's thread, while earlier blocks may be in flight.
  using NextBlock = std::function<absl::StatusOr<Block>()>;

  using Source = std::variant<std::span<const std::byte>, Strides, Reader, NextBlock, GpuImages>;

  // From a vector, an array or a span that holds one frame after another.
  template <std::ranges::contiguous_range Pixels>
    requires Pixel<std::ranges::range_value_t<Pixels>>
  Stack(const Pixels& pixels)  // NOLINT(google-explicit-constructor)
      : Stack(kPixelTypeOf<std::ranges::range_value_t<Pixels>>, std::as_bytes(std::span(pixels))) {}

  // The engine in this process reads frames on its GPU where they lie. For a pool, or the CPU, they
  // are copied to the host a block at a time.
  Stack(const GpuImages& frames)  // NOLINT(google-explicit-constructor)
      : Stack(frames.type, frames) {}

  // A Reader serves a stack that is larger than memory.
  Stack(PixelType type, Source source) : type_(type), source_(std::move(source)) {}

  // The same frames, each with an offset of its own, which is added to every sample's. A row then
  // has the bits of that frame sent alone with those sums. There is one for each frame, or none,
  // and they are not copied. A stack of Blocks has its offsets in those.
  Stack At(std::span<const SubpixelOffset> offsets) const {
    Stack stack = *this;
    stack.offsets_ = offsets;
    return stack;
  }

  PixelType type() const { return type_; }
  std::span<const SubpixelOffset> offsets() const { return offsets_; }
  const Source& source() const { return source_; }

 private:
  PixelType type_;
  Source source_;
  std::span<const SubpixelOffset> offsets_;
};

// Takes the radiances of `count` frames from `first`, a row for each. It gets every frame in order,
// on the caller's thread, and so can show progress. It must not call the session. Its error ends
// the stack.
using TakeRows =
    std::function<absl::Status(int64_t first, int64_t count, std::span<const double> rows)>;

}  // namespace reticle

#endif  // RETICLE_STACK_H_
