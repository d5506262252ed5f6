#ifndef RETICLE_CLIENT_SESSION_STACK_BLOCKS_H_
#define RETICLE_CLIENT_SESSION_STACK_BLOCKS_H_

#include <cstdint>
#include <future>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/model/scene_layout.h"
#include "reticle/stack.h"

namespace reticle::client {

// Returns how many frames a stack has, or 0 if that is not known until its end. It is an error if
// the stack is not whole frames of this layout.
absl::StatusOr<int64_t> CountFrames(const Stack& stack, SceneLayout layout);

// Some frames of a stack, in one piece.
struct FrameBlock {
  StackPixels stack;
  std::span<double> radiances = {};  // Where their rows go, if the caller has said.

  // Takes off its first frames, and returns them.
  FrameBlock TakeFront(int32_t frames);
};

// A stack's frames in order, a block at a time. Those that lie one after another are not copied. Of
// any others, the next block is read on another thread while the caller works on this one.
class StackBlocks {
 public:
  // Checks the offsets of a caller's block, whose first frame has this number.
  using CheckOffsets = absl::FunctionRef<absl::Status(std::span<const SubpixelOffset>, int64_t)>;

  // The stack, which has `frames` frames, must outlive it and its blocks. With `as_columns`, frames
  // that are column-major may stay so. Frames on a GPU stay there, and so must be on the engine's;
  // `gpu_radiances` is then empty, or room there for all their rows.
  StackBlocks(const Stack& stack, SceneLayout layout, int64_t frames, int64_t samples,
              bool as_columns, std::span<double> gpu_radiances, CheckOffsets check_offsets);

  SceneLayout layout() const { return layout_; }
  const GpuImages* on_gpu() const { return std::get_if<GpuImages>(&stack_.source()); }
  bool done() const { return done_; }
  // How many frames follow the blocks so far, if that is known.
  std::optional<int64_t> frames_left() const;
  // The last block may have no frames.
  absl::StatusOr<FrameBlock> Next();

 private:
  struct Buffers;
  // Frames that need no reading.
  struct Packed {
    const std::byte* pixels;
    PixelOrder order;
  };

  static std::optional<Packed> FindPacked(const Stack& stack, SceneLayout layout, bool as_columns);
  int64_t FramesPerBlock() const;
  absl::StatusOr<FrameBlock> AskCaller(const Stack::NextBlock& next);
  absl::StatusOr<StackPixels> Read(int64_t first) const;

  const Stack& stack_;
  const SceneLayout layout_;
  const int64_t frames_;
  const int64_t samples_;
  const std::span<double> gpu_radiances_;
  const CheckOffsets check_offsets_;
  const std::optional<Packed> packed_;
  const int64_t block_frames_;
  const std::shared_ptr<Buffers> buffers_;
  int64_t next_ = 0;
  std::optional<int64_t> callers_frames_left_;
  bool done_;
  std::future<absl::StatusOr<StackPixels>> ahead_;  // Destroying it waits for the read.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_STACK_BLOCKS_H_
