#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/str_join.h"
#include "formats/decoder.h"
#include "formats/errors.h"
#include "formats/npy_header.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// In Fortran order the frame varies fastest, so every frame is spread over the whole file. Frames
// are therefore gathered a block at a time, with at most one read for each pixel of a block: the
// cost of a frame does not grow with the stack.
constexpr int64_t kBlockBytes = 32 << 20;
// Reading through a gap of this size is cheaper than another system call.
constexpr int64_t kLongestGap = 4096;
constexpr int64_t kReadBytes = 1 << 18;

class NpyDecoder final : public Decoder {
 public:
  NpyDecoder(Layout layout, InputFile file, NpyHeader header)
      : Decoder(std::move(layout)), file_(std::move(file)), header_(std::move(header)) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    if (header_.fortran_order) {
      const int64_t block_frames = std::max<int64_t>(kBlockBytes / std::ssize(values), 1);
      const int64_t first = frame - frame % block_frames;
      if (first != block_first_) {
        RETICLE_RETURN_IF_ERROR(Gather(first, std::min(block_frames, layout().frames - first)));
      }
      Extract(frame - first, values);
    } else {
      RETICLE_RETURN_IF_ERROR(file_.Read(header_.data_offset + frame * values.size(), values));
    }
    if (header_.big_endian) SwapBytes(values, header_.type.bytes);
    return absl::OkStatus();
  }

 private:
  // Fills block_ with a run of `count` values for each pixel, the pixels in reading order.
  absl::Status Gather(int64_t first, int64_t count) {
    const Shape shape = layout().shape;
    const int64_t run = count * header_.type.bytes;
    const int64_t stride = layout().frames * header_.type.bytes;
    const int64_t runs_per_read =
        stride - run > kLongestGap ? 1 : std::max<int64_t>(kReadBytes / stride, 1);
    const int64_t start = header_.data_offset + first * header_.type.bytes;
    block_first_ = -1;
    block_.resize(shape.pixels() * run);
    std::vector<std::byte> chunk;
    for (int64_t pixel = 0; pixel < shape.pixels();) {
      const int64_t runs = std::min(runs_per_read, shape.pixels() - pixel);
      chunk.resize((runs - 1) * stride + run);
      RETICLE_RETURN_IF_ERROR(file_.Read(start + pixel * stride, chunk));
      for (int64_t i = 0; i < runs; ++i, ++pixel) {
        const int64_t place = pixel % shape.height * shape.width + pixel / shape.height;
        std::memcpy(&block_[place * run], &chunk[i * stride], run);
      }
    }
    block_first_ = first;
    return absl::OkStatus();
  }

  void Extract(int64_t frame_in_block, std::span<std::byte> values) const {
    const int64_t bytes = header_.type.bytes;
    const int64_t pixels = layout().shape.pixels();
    const int64_t run = std::ssize(block_) / pixels;
    for (int64_t i = 0; i < pixels; ++i) {
      std::memcpy(&values[i * bytes], &block_[i * run + frame_in_block * bytes], bytes);
    }
  }

  InputFile file_;
  NpyHeader header_;
  std::vector<std::byte> block_;
  int64_t block_first_ = -1;
};

}  // namespace

DecoderOr OpenNpy(InputFile file) {
  RETICLE_ASSIGN_OR_RETURN(NpyHeader header, ReadNpyHeader(file));
  const std::vector<int64_t>& sides = header.shape;
  if (sides.size() != 2 && sides.size() != 3) {
    return Invalid("the array's shape is (", absl::StrJoin(sides, ", "),
                   "): reshape it to (height, width) or (frames, height, width)");
  }
  Layout layout = {.frames = sides.size() == 3 ? sides[0] : 1,
                   .type = header.type,
                   .type_name = TypeName(header.type.kind, 8 * header.type.bytes)};
  if (layout.frames == 0) return Invalid("the array has no frames");
  RETICLE_ASSIGN_OR_RETURN(layout.shape, CheckedShape(sides[sides.size() - 2], sides.back()));
  RETICLE_RETURN_IF_ERROR(file.CheckHolds(header.data_offset, layout.frames, layout.frame_bytes()));
  return std::make_unique<NpyDecoder>(std::move(layout), std::move(file), std::move(header));
}

}  // namespace reticle::formats
