#include "client/session/stack_blocks.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "core/model/strides.h"
#include "core/numerics/pixels.h"
#include "util/mutex.h"
#include "util/status_macros.h"
#include "util/transpose.h"

namespace reticle::client {
namespace {

// A block that is read should still be in a cache when it is computed. But it needs enough frames
// to make a good matrix product, so with large frames it grows.
constexpr int64_t kReadBlockBytes = 4 << 20;
constexpr int64_t kGoodBlockFrames = 96;
constexpr int64_t kMostBlockBytes = 32 << 20;
// For frames that need no reading.
constexpr int64_t kMostViewBytes = 256 << 20;
constexpr int64_t kMostBlockRadiances = 2 << 20;
// Radiances that stay on a GPU take the host's memory only if they lie between pixels.
constexpr int64_t kMostGpuBlockRadiances = 16 << 20;

template <typename T>
void GatherFrame(const Stack::Strides& strides, int64_t frame, Shape shape, std::byte* to) {
  const std::byte* corner = nullptr;
  FindCorners(strides, frame, {&corner, 1});
  if (strides.row == sizeof(T) && strides.column != sizeof(T)) {
    return Transpose({corner, shape.width, shape.height, strides.column, sizeof(T)}, to,
                     shape.width * sizeof(T));
  }
  for (int64_t row = 0; row < shape.height; ++row, to += shape.width * sizeof(T)) {
    const std::byte* from = corner + row * strides.row;
    if (strides.column == sizeof(T)) {
      std::memcpy(to, from, shape.width * sizeof(T));
      continue;
    }
    for (int64_t column = 0; column < shape.width; ++column) {
      std::memcpy(to + column * sizeof(T), from + column * strides.column, sizeof(T));
    }
  }
}

}  // namespace

absl::StatusOr<int64_t> CountFrames(const Stack& stack, SceneLayout layout) {
  if (const auto* bytes = std::get_if<Bytes>(&stack.source())) {
    if (std::ssize(*bytes) % layout.bytes() == 0) return std::ssize(*bytes) / layout.bytes();
    return absl::InvalidArgumentError(absl::StrCat(bytes->size() / layout.pixel_bytes(),
                                                   " pixels are not a whole number of ",
                                                   ToString(layout.shape), " frames"));
  }
  if (const auto* reader = std::get_if<Stack::Reader>(&stack.source())) {
    if (reader->frames >= 0 && reader->read != nullptr) return reader->frames;
    return absl::InvalidArgumentError("a stack's reader needs a function, and 0 or more frames");
  }
  if (const auto* next = std::get_if<Stack::NextBlock>(&stack.source())) {
    if (*next != nullptr) return 0;
    return absl::InvalidArgumentError("a stack of blocks needs a function");
  }
  const auto* on_gpu = std::get_if<GpuImages>(&stack.source());
  return CountFrames(on_gpu != nullptr ? on_gpu->strides
                                       : std::get<Stack::Strides>(stack.source()));
}

FrameBlock FrameBlock::TakeFront(int32_t frames) {
  const FrameBlock whole = *this;
  const auto part = [&](int64_t first, int32_t count) {
    const auto of = [&](auto all) {
      const size_t each = all.size() / whole.stack.frames;
      return all.subspan(first * each, count * each);
    };
    FrameBlock taken{whole.stack, of(whole.radiances)};
    StackPixels& scenes = taken.stack;
    scenes.frames = count;
    scenes.on_gpu.first += first;
    scenes.offsets = of(scenes.offsets);
    if (!scenes.on_gpu)
      scenes.pixels = ByteRope({of(scenes.pixels.pieces().front())}, scenes.pixels.owner());
    return taken;
  };
  *this = part(frames, whole.stack.frames - frames);
  return part(0, frames);
}

// Blocks' memory is used again, since new pages cost more than the reading.
struct StackBlocks::Buffers {
  Mutex mutex;
  std::vector<std::unique_ptr<std::byte[]>> unused ABSL_GUARDED_BY(mutex);

  std::unique_ptr<std::byte[]> Take() {
    const MutexLock lock(mutex);
    if (unused.empty()) return nullptr;
    std::unique_ptr<std::byte[]> buffer = std::move(unused.back());
    unused.pop_back();
    return buffer;
  }

  void Give(std::byte* buffer) {
    const MutexLock lock(mutex);
    unused.emplace_back(buffer);
  }
};

StackBlocks::StackBlocks(const Stack& stack, SceneLayout layout, int64_t frames, int64_t samples,
                         bool as_columns, std::span<double> gpu_radiances,
                         CheckOffsets check_offsets)
    : stack_(stack),
      layout_(layout),
      frames_(frames),
      samples_(samples),
      gpu_radiances_(gpu_radiances),
      check_offsets_(check_offsets),
      packed_(FindPacked(stack, layout, as_columns)),
      block_frames_(std::min(frames, FramesPerBlock())),
      buffers_(std::make_shared<Buffers>()),
      done_(frames == 0 && !std::holds_alternative<Stack::NextBlock>(stack.source())) {}

std::optional<StackBlocks::Packed> StackBlocks::FindPacked(const Stack& stack, SceneLayout layout,
                                                           bool as_columns) {
  if (const auto* bytes = std::get_if<Bytes>(&stack.source())) {
    return Packed{bytes->data(), PixelOrder::kRowMajor};
  }
  const auto* strides = std::get_if<Stack::Strides>(&stack.source());
  if (strides == nullptr || !ArePacked(strides->frames, layout.bytes())) return std::nullopt;
  const auto* pixels = static_cast<const std::byte*>(strides->first_pixel);
  const Stack::Axis rows{layout.shape.height, strides->row};
  const Stack::Axis columns{layout.shape.width, strides->column};
  if (ArePacked(std::array{rows, columns}, layout.pixel_bytes())) {
    return Packed{pixels, PixelOrder::kRowMajor};
  }
  if (as_columns && layout.bytes() <= kMaxStackFrameBytes &&
      ArePacked(std::array{columns, rows}, layout.pixel_bytes())) {
    return Packed{pixels, PixelOrder::kColumnMajor};
  }
  return std::nullopt;
}

int64_t StackBlocks::FramesPerBlock() const {
  const int64_t frame_bytes = layout_.bytes();
  const int64_t bytes =
      packed_ ? kMostViewBytes
              : std::clamp(kGoodBlockFrames * frame_bytes, kReadBlockBytes, kMostBlockBytes);
  const int64_t radiances = gpu_radiances_.empty() ? kMostBlockRadiances : kMostGpuBlockRadiances;
  return std::max<int64_t>(1, std::min(on_gpu() != nullptr ? INT32_MAX : bytes / frame_bytes,
                                       radiances / std::max<int64_t>(samples_, 1)));
}

absl::StatusOr<FrameBlock> StackBlocks::AskCaller(const Stack::NextBlock& next) {
  RETICLE_ASSIGN_OR_RETURN(const Stack::Block block, next());
  const int64_t frames = std::ssize(block.pixels) / layout_.bytes();
  if (std::ssize(block.pixels) % layout_.bytes() != 0 || frames > INT32_MAX ||
      std::ssize(block.radiances) != frames * samples_) {
    return absl::InvalidArgumentError(
        "a stack's block must be whole frames, with room for exactly their radiances");
  }
  RETICLE_RETURN_IF_ERROR(CheckOneEach("a frame's offset", block.offsets.size(), frames, "frames"));
  RETICLE_RETURN_IF_ERROR(check_offsets_(block.offsets, std::exchange(next_, next_ + frames)));
  done_ = frames == 0;
  callers_frames_left_ = block.frames_after;
  return FrameBlock{{.frames = static_cast<int32_t>(frames),
                     .pixels = ByteRope({block.pixels}),
                     .offsets = block.offsets},
                    block.radiances};
}

std::optional<int64_t> StackBlocks::frames_left() const {
  if (done_) return 0;
  if (!std::holds_alternative<Stack::NextBlock>(stack_.source())) return frames_ - next_;
  // The caller's number is only a guide, and sums of it must not overflow.
  if (!callers_frames_left_) return std::nullopt;
  return std::clamp<int64_t>(*callers_frames_left_, 0, int64_t{1} << 50);
}

absl::StatusOr<FrameBlock> StackBlocks::Next() {
  if (const auto* next = std::get_if<Stack::NextBlock>(&stack_.source())) return AskCaller(*next);
  RETICLE_ASSIGN_OR_RETURN(StackPixels block, ahead_.valid() ? ahead_.get() : Read(next_));
  const std::span<double> rows =
      gpu_radiances_.empty() ? gpu_radiances_
                             : gpu_radiances_.subspan(next_ * samples_, block.frames * samples_);
  if (!stack_.offsets().empty()) block.offsets = stack_.offsets().subspan(next_, block.frames);
  next_ += block.frames;
  done_ = next_ == frames_;
  if (!done() && !packed_ && on_gpu() == nullptr) {
    // If no thread can be started, the block is read when it is asked for.
    ahead_ =
        std::async(std::launch::async | std::launch::deferred, &StackBlocks::Read, this, next_);
  }
  return FrameBlock{std::move(block), rows};
}

absl::StatusOr<StackPixels> StackBlocks::Read(int64_t first) const {
  constexpr int64_t kLineBytes = 64;
  const auto count = static_cast<int32_t>(std::min(block_frames_, frames_ - first));
  const int64_t size = count * layout_.bytes();
  if (on_gpu() != nullptr) return StackPixels{.frames = count, .on_gpu = {on_gpu(), first}};
  if (packed_) {
    const Bytes pixels(packed_->pixels + first * layout_.bytes(), size);
    return StackPixels{count, ByteRope({pixels}), packed_->order};
  }
  std::unique_ptr<std::byte[]> buffer = buffers_->Take();
  if (buffer == nullptr) {
    buffer =
        std::make_unique_for_overwrite<std::byte[]>(block_frames_ * layout_.bytes() + kLineBytes);
  }
  const std::span pixels(buffer.get() + -reinterpret_cast<uintptr_t>(buffer.get()) % kLineBytes,
                         size);
  const std::shared_ptr<std::byte> owner(
      buffer.release(), [buffers = buffers_](std::byte* done) { buffers->Give(done); });
  if (const auto* reader = std::get_if<Stack::Reader>(&stack_.source())) {
    RETICLE_RETURN_IF_ERROR(reader->read(first, count, pixels));
  } else {
    WithStoredType(stack_.type(), [&]<typename T>(T /*pixel*/) {
      for (int64_t i = 0; i < count; ++i) {
        GatherFrame<BitsFor<T>>(std::get<Stack::Strides>(stack_.source()), first + i, layout_.shape,
                                &pixels[i * layout_.bytes()]);
      }
    });
  }
  return StackPixels{count, ByteRope({pixels}, owner)};
}

}  // namespace reticle::client
