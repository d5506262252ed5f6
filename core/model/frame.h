// A frame, in the one form that it has from the caller's call to the engine.
#ifndef RETICLE_CORE_MODEL_FRAME_H_
#define RETICLE_CORE_MODEL_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "reticle/geometry.h"
#include "reticle/gpu_images.h"
#include "reticle/layer_mode.h"
#include "util/byte_rope.h"

namespace reticle {

// `count` reticles in a row from `first`, wrapping at the end of the set.
struct Range {
  int32_t first = 0;
  int32_t count = 0;
};

// Any reticles of the set, repeats allowed.
struct Indices {
  std::vector<int32_t> values;
};

// The set's template, turned to each of these angles.
struct Angles {
  std::vector<double> degrees;
};

// The mask positions of one frame, not yet checked: PlaceSamples does that.
struct SampleList {
  uint32_t set_id = 0;
  // It is monostate only if a request arrived with none of the three, which fails its frame.
  std::variant<std::monostate, Range, Indices, Angles> masks;
  // Each is empty, for all zeros, or has a value for every sample. It may lie between pixels.
  std::vector<double> dx = {};
  std::vector<double> dy = {};

  // Empty unless the masks are Angles.
  std::span<const double> degrees() const {
    const Angles* angles = std::get_if<Angles>(&masks);
    return angles != nullptr ? std::span(angles->degrees) : std::span<const double>();
  }

  // Negative if a Range's count is.
  int64_t count() const {
    if (const auto* range = std::get_if<Range>(&masks)) return range->count;
    if (const auto* indices = std::get_if<Indices>(&masks)) return std::ssize(indices->values);
    return std::ssize(degrees());
  }
};

// The layers of one frame, in the order of drawing, not yet checked: PlaceLayers does that. There
// is one for each of `set_ids`. Every other list is empty, for its default, or has a value for
// each.
struct LayerList {
  std::vector<uint32_t> set_ids = {};
  std::vector<int32_t> indices = {};
  std::vector<double> dx = {};
  std::vector<double> dy = {};
  std::vector<double> angles = {};
  std::vector<double> scales = {};
  std::vector<double> gains = {};
  std::vector<LayerMode> modes = {};

  int64_t count() const { return std::ssize(set_ids); }
};

// Asks for some whole rows of the scene, with the frame's layers drawn over them.
struct ComposedRows {
  int32_t first = 0;
  int32_t count = 0;

  Rect In(Shape scene) const { return {first, 0, count, scene.width}; }
};

// New pixels for parts of the scene that the receiver holds. Where two rectangles overlap, the
// later wins. With no rectangles, `pixels` is the whole scene, or is empty and changes nothing.
struct Edits {
  std::vector<Rect> rects;
  ByteRope pixels;                     // The rows of each rectangle in turn.
  std::optional<PixelType> type = {};  // Any that the session's holds. The default is that one.
};

// The caller's images from `first` on, which have been found on the engine's own GPU, and waited
// for. It is false if the pixels are on the host.
struct GpuPixels {
  const GpuImages* images = nullptr;
  int64_t first = 0;

  explicit operator bool() const { return images != nullptr; }
};

// The caller's whole scene, where it lies. It has the session's shape.
struct SceneView {
  const std::byte* pixels = nullptr;
  // If given, the scene equals the previous frame's outside these rectangles, which are inside it.
  std::optional<std::span<const Rect>> changed;
  std::optional<PixelType> type = {};  // As in Edits.
  GpuPixels on_gpu = {};               // In place of `pixels`.
};

// How an image lies in memory: row after row, or column after column.
enum class PixelOrder { kRowMajor, kColumnMajor };

// Consecutive pixels of a scene, in reading order.
struct PixelRun {
  int32_t first = 0;
  int32_t count = 0;
};

// A message has at most so many runs, and so many frames with offsets.
inline constexpr int64_t kMaxStackRuns = 1 << 16;
inline constexpr int64_t kMaxOffsetFrames = 1 << 14;

// Scenes, one after another.
struct StackPixels {
  int32_t frames = 0;
  ByteRope pixels;
  // Frames are column-major only in place, in one piece, and up to kMaxStackFrameBytes each.
  PixelOrder order = PixelOrder::kRowMajor;
  std::optional<PixelType> type = {};  // As in Edits.
  GpuPixels on_gpu = {};               // In place of `pixels`.
  // Each frame's own offset, if they have any. With no owner, they last as long as the pixels.
  std::span<const SubpixelOffset> offsets = {};
  std::shared_ptr<const void> offsets_owner = {};
  // If there are any, `pixels` has only these parts of each frame, and the rest of it is 0.
  std::vector<PixelRun> runs = {};
};

inline int64_t PixelsIn(std::span<const PixelRun> runs) {
  int64_t pixels = 0;
  for (const PixelRun& run : runs) pixels += run.count;
  return pixels;
}

// The memory that its lists take.
inline int64_t ListBytes(const StackPixels& stack) {
  return static_cast<int64_t>(stack.offsets.size_bytes() + stack.runs.size() * sizeof(PixelRun));
}

// A larger frame never crosses a network or a bus in a stack: it goes as a frame of its own.
inline constexpr int64_t kMaxStackFrameBytes = 8 << 20;

// Asks for all the samples of each of these scenes, and is answered with a row for each. The scene
// that the receiver holds is not read.
struct SampledStack {
  StackPixels scenes;
  SampleList samples;
};

// Rows of weights, each with one for every sample of an adjoint.
struct Weights {
  int64_t rows = 0;
  // One row after another. With no owner, they last until the answer has been received.
  std::span<const double> numbers = {};
  std::shared_ptr<const void> owner = {};
  // In place of `numbers`: one image of them, which are finite. Its `first` counts rows.
  GpuPixels on_gpu = {};

  Bytes bytes() const { return std::as_bytes(numbers); }
  int64_t per_row() const { return std::ssize(numbers) / rows; }
  Weights Rows(int64_t first, int64_t count) const {
    return {count,
            numbers.subspan(first * per_row(), count * per_row()),
            owner,
            {on_gpu.images, on_gpu.first + first}};
  }
};

// Asks for a region of the adjoint's image for each row of weights, and is answered with one after
// another. The scene that the receiver holds is not read.
struct AdjointPart {
  SampleList samples;
  Weights weights;
  Rect region;
};

// Where the caller in this process wants a result written, if not to the Answer.
struct Destination {
  double* numbers = nullptr;
  bool is_on_gpu = false;  // That of the engine.
};

// Asks for nothing. This is how edits travel when they are too large for one message.
struct EditOnly {};

// Stands in for an operation that was refused as it arrived. The frame's edits are still applied,
// since later frames build on them, and its answer is this error.
struct RefusedOperation {
  absl::Status status;
};

// What a frame asks to have computed. A SampleList asks for those samples of the frame's scene.
using Operation =
    std::variant<EditOnly, SampleList, ComposedRows, SampledStack, AdjointPart, RefusedOperation>;

// A caller gives a view. A view never crosses a network or waits for the scheduler: it becomes
// edits first.
using FrameScene = std::variant<Edits, SceneView>;

// One request for work, which gets one answer. A part of a stack is one Frame, though it holds many
// scenes. Such a Frame has no edits and no layers, and neither has a part of an adjoint.
struct Frame {
  uint64_t id = 0;  // The answer repeats it.
  FrameScene scene;
  Operation operation;
  LayerList layers = {};  // Drawn over the scene for this frame alone.

  // These are null unless the operation is of that kind. A stack and an adjoint have samples too.
  const ComposedRows* composed_rows() const { return std::get_if<ComposedRows>(&operation); }
  const SampledStack* stack() const { return std::get_if<SampledStack>(&operation); }
  const AdjointPart* adjoint() const { return std::get_if<AdjointPart>(&operation); }
  const SampleList* samples() const {
    if (adjoint() != nullptr) return &adjoint()->samples;
    return stack() != nullptr ? &stack()->samples : std::get_if<SampleList>(&operation);
  }

  // The type of the pixels that it brings, in a session of the type `session`.
  PixelType PixelTypeIn(PixelType session) const {
    const auto type_of = [](const auto& pixels) { return pixels.type; };
    return (stack() != nullptr ? stack()->scenes.type : std::visit(type_of, scene))
        .value_or(session);
  }

  // Whether it is one of the frames that build the session's scene.
  bool has_scene() const { return stack() == nullptr && adjoint() == nullptr; }
  // How many scenes it stands for in the counts that users see. An adjoint's image is one, in the
  // part that has its first pixel.
  int64_t scene_count() const {
    if (adjoint() == nullptr) return stack() != nullptr ? stack()->scenes.frames : 1;
    return adjoint()->region.top == 0 && adjoint()->region.left == 0 ? adjoint()->weights.rows : 0;
  }
  bool needs_canvas() const { return layers.count() > 0 || composed_rows() != nullptr; }
  bool has_result() const { return !std::holds_alternative<EditOnly>(operation); }

  // How many numbers its answer has.
  int64_t AnswerSize(Shape shape) const {
    if (composed_rows() != nullptr) return composed_rows()->In(shape).pixels();
    if (adjoint() != nullptr) return adjoint()->weights.rows * adjoint()->region.pixels();
    if (samples() == nullptr) return 0;
    return samples()->count() * (stack() != nullptr ? stack()->scenes.frames : 1);
  }
};

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_FRAME_H_
