// Reads an array's frames. A frame that is contiguous is read directly. Otherwise frames are
// gathered a block at a time, since reading one costs about as much as reading many.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/numerics/summation.h"
#include "formats/errors.h"
#include "formats/images/decoding/array.h"
#include "formats/images/decoding/axis_roles.h"
#include "util/host.h"
#include "util/status_macros.h"
#include "util/transpose.h"

namespace reticle::formats {
namespace {

// A read of this length repays its system call.
constexpr int64_t kGoodRunBytes = 4096;
// A block is read and rearranged in pieces that stay in a cache.
constexpr int64_t kGatherPieceBytes = 256 << 10;
constexpr int64_t kLineBytes = 64;
constexpr int64_t kPageBytes = 4096;

class ArrayDecoder final : public Decoder {
 public:
  ArrayDecoder(Layout layout, Array array, AxisRoles roles, int64_t most_block_bytes)
      : Decoder(std::move(layout)), array_(std::move(array)), roles_(std::move(roles)) {
    std::erase_if(roles_.frames, [&](int axis) { return array_.sides[axis] == 1; });
    order_ = roles_.frames;
    order_.insert(order_.end(),
                  {std::min(roles_.row, roles_.column), std::max(roles_.row, roles_.column)});
    frame_stride_ = this->layout().frame_bytes();
    // The stride is an odd number of cache lines, so that frames do not compete for cache sets.
    if (!IsInOrder()) frame_stride_ = (CeilDiv(frame_stride_, kLineBytes) | 1) * kLineBytes;
    PlanBlocks(most_block_bytes / frame_stride_);
  }

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    if (IsDirect()) return array_.read(BoxOf(frame, 1), values);
    if (frame < block_first_ || frame >= block_end_) RETICLE_RETURN_IF_ERROR(Gather(frame));
    const std::byte* gathered = block_ + (frame - block_first_) * frame_stride_;
    const auto [height, width] = layout().shape;
    const int bytes = layout().type.bytes;
    if (roles_.row < roles_.column) {
      std::memcpy(values.data(), gathered, values.size());
    } else {
      Transpose({gathered, width, height, int64_t{height} * bytes, bytes}, values.data(),
                int64_t{width} * bytes);
    }
    // A file of reticles stays open for a whole run, and should not hold a block all that time.
    if (frame == layout().frames - 1) {
      memory_.reset();
      block_end_ = 0;
    }
    return absl::OkStatus();
  }

  absl::Status ReadFrames(int64_t first, std::span<std::byte> values) override {
    if (!IsDirect() || roles_.frames.empty()) return Decoder::ReadFrames(first, values);
    const int64_t side = array_.sides[roles_.frames.back()];
    while (!values.empty()) {
      const int64_t count = std::min(std::ssize(values) / frame_stride_, side - first % side);
      RETICLE_RETURN_IF_ERROR(
          array_.read(BoxOf(first, count), values.first(count * frame_stride_)));
      first += count;
      values = values.subspan(count * frame_stride_);
    }
    return absl::OkStatus();
  }

  std::optional<FileRegion> Locate(int64_t frame) override {
    if (!IsInOrder() || roles_.row > roles_.column || roles_.channel || array_.locate == nullptr) {
      return std::nullopt;
    }
    std::optional<FileRegion> region = array_.locate(BoxOf(frame, 1).start);
    return region && region->size >= frame_stride_ ? region : std::nullopt;
  }

 private:
  // Whether a box of frames is stored as one frame after another.
  bool IsInOrder() const { return std::ranges::is_sorted(order_); }

  bool IsDirect() const {
    return IsInOrder() && roles_.row < roles_.column &&
           (array_.chunk.empty() || block_frames_ == 1);
  }

  // Chooses the size of a block, which is a stretch of one of the frames' axes and the whole of
  // each faster one. It holds whole chunks, or in a flat array long runs, if `most_frames` allows.
  void PlanBlocks(int64_t most_frames) {
    const Sides strides = StridesOf(array_.sides, layout().type.bytes);
    int64_t inner = layout().frames;
    bool wants_all = false;
    for (const int axis : roles_.frames) {
      const int64_t side = array_.sides[axis];
      inner /= side;
      const int64_t good =
          array_.chunk.empty() ? CeilDiv(kGoodRunBytes, strides[axis]) : array_.chunk[axis];
      wants_all = wants_all || (good > 1 && inner > most_frames);
      if (inner > most_frames || (good == 1 && !wants_all)) continue;
      const int64_t unit = array_.chunk.empty() ? 1 : good;
      int64_t count = std::min({wants_all ? side : good, side, most_frames / inner});
      if (count < side && count > unit) count -= count % unit;
      // Blocks are of nearly equal size, so that no pass over the file is made for a few frames.
      if (array_.chunk.empty()) count = CeilDiv(side, CeilDiv(side, count));
      block_frames_ = count * inner;
      cycle_frames_ = side * inner;
      return;
    }
  }

  // Returns the box of `count` frames from `first`. Those frames must form a box.
  Box BoxOf(int64_t first, int64_t count) const {
    Box box = {Sides(array_.sides.size(), 0), array_.sides};
    if (roles_.channel) {
      box.start[*roles_.channel] = roles_.channel_index;
      box.count[*roles_.channel] = 1;
    }
    for (auto axis = roles_.frames.rbegin(); axis != roles_.frames.rend(); ++axis) {
      const int64_t side = array_.sides[*axis];
      box.start[*axis] = first % side;
      box.count[*axis] = std::min(count, side);
      first /= side;
      count = CeilDiv(count, side);
    }
    return box;
  }

  // Loads the block that has the frame.
  absl::Status Gather(int64_t frame) {
    block_end_ = 0;
    if (memory_ == nullptr) {
      const int64_t bytes = block_frames_ * frame_stride_;
      memory_ = std::make_unique_for_overwrite<std::byte[]>(bytes + kPageBytes);
      block_ = memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % kPageBytes;
      madvise(block_, bytes, MADV_HUGEPAGE);  // Faults in small pages would cost more than reads.
    }
    const int64_t first = frame - frame % cycle_frames_ % block_frames_;
    const int64_t count = std::min(block_frames_, cycle_frames_ - first % cycle_frames_);
    const Box box = BoxOf(first, count);
    RETICLE_RETURN_IF_ERROR(IsInOrder() ? array_.read(box, {block_, block_ + count * frame_stride_})
                                        : GatherInPieces(box));
    block_first_ = first;
    block_end_ = first + count;
    return absl::OkStatus();
  }

  absl::Status GatherInPieces(const Box& box) {
    const int bytes = layout().type.bytes;
    Sides block_strides(box.count.size(), 0);
    int64_t stride = bytes;
    for (auto axis = order_.rbegin(); axis != order_.rend(); ++axis) {
      if (axis - order_.rbegin() == 2) stride = frame_stride_;
      block_strides[*axis] = stride;
      stride *= box.count[*axis];
    }
    // The pieces are slices of the slowest axis.
    const int cut = std::ranges::min(order_);
    const int64_t slice_bytes = CappedProduct(box.count, bytes) / box.count[cut];
    const int64_t step = RoundUp(CeilDiv(kGatherPieceBytes, slice_bytes),
                                 array_.chunk.empty() ? 1 : array_.chunk[cut]);
    std::vector<std::byte> values;
    for (int64_t done = 0; done < box.count[cut]; done += step) {
      Box piece = box;
      piece.start[cut] += done;
      piece.count[cut] = std::min(step, box.count[cut] - done);
      values.resize(piece.count[cut] * slice_bytes);
      RETICLE_RETURN_IF_ERROR(array_.read(piece, values));
      Scatter(values.data(), piece.count, bytes, block_ + done * block_strides[cut], block_strides);
    }
    return absl::OkStatus();
  }

  const Array array_;
  AxisRoles roles_;  // The frames' axes of length 1 are left out.
  // The axes of a block, the slowest first: the frames', then the other two as they are stored.
  std::vector<int> order_;
  int64_t frame_stride_ = 0;  // The bytes from one frame to the next in a block.
  int64_t block_frames_ = 1;
  int64_t cycle_frames_ = 1;  // No block runs past a multiple of this many frames.

  std::unique_ptr<std::byte[]> memory_;
  std::byte* block_ = nullptr;  // The first address in memory_ that is aligned to a page.
  int64_t block_first_ = 0;
  int64_t block_end_ = 0;
};

// A frame may have more samples than an image may have columns.
absl::StatusOr<Shape> CheckedRow(int64_t weights) {
  if (weights < 1 || weights > INT32_MAX) return Invalid("its rows have ", weights, " weights");
  return Shape{1, static_cast<int32_t>(weights)};
}

}  // namespace

int64_t MostBlockBytes() {
  static const int64_t bytes = std::clamp<int64_t>(HostMemoryBytes() / 16, 32 << 20, 256 << 20);
  return bytes;
}

DecoderOr DecodeArray(Array array, const ImageRequest& request, int64_t most_block_bytes) {
  RETICLE_ASSIGN_OR_RETURN(AxisRoles roles, request.is_signal ? AssignSignalAxes(array, request)
                                                              : AssignAxes(array, request));
  Layout layout = array.values;
  layout.leading_axes.clear();
  for (const int axis : roles.frames) layout.leading_axes.push_back(array.sides[axis]);
  layout.first_axis_fastest = array.convention == Array::kMatlab;
  if (layout.first_axis_fastest) std::ranges::reverse(layout.leading_axes);
  if (!array.keeps_single_axes) std::erase(layout.leading_axes, 1);
  layout.frames = CappedProduct(layout.leading_axes);
  if (layout.frames == 0) return Invalid("the array has no frames");
  const int64_t width = array.sides[roles.column];
  RETICLE_ASSIGN_OR_RETURN(layout.shape, request.is_signal
                                             ? CheckedRow(width)
                                             : CheckedShape(array.sides[roles.row], width));
  const int64_t bytes = CappedProduct(array.sides, layout.type.bytes);
  if (bytes > array.max_bytes || bytes == INT64_MAX) {
    return Invalid("the file is truncated or damaged: its header promises ", bytes,
                   " bytes of pixels, and it has room for ", array.max_bytes);
  }
  return std::make_unique<ArrayDecoder>(std::move(layout), std::move(array), std::move(roles),
                                        most_block_bytes);
}

}  // namespace reticle::formats
