#include "formats/images/sparse/sparse_array.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/strings/str_join.h"
#include "formats/errors.h"
#include "formats/images/sparse/image_axes.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

struct NonzeroPixel {
  int64_t place = 0;  // It counts the pixels of all the frames, in reading order.
  double value = 0;
};

// Turns an array's entries into pixels of its images.
class PixelCollector final : public EntryVisitor {
 public:
  PixelCollector(const SparseArray& array, const ImageAxes& axes, const char* noun)
      : array_(array), axes_(axes), noun_(noun) {}

  absl::Status Take(std::span<const int64_t> index, double value) override {
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (!IsInside(index, axis)) return Outside(index);
    }
    const AxisRoles& roles = axes_.roles;
    if (value == 0 || (roles.channel && index[*roles.channel] != roles.channel_index)) {
      return absl::OkStatus();
    }
    pixels_.push_back({FrameOf(index) * axes_.shape.pixels() + axes_.PixelOf(index), value});
    return absl::OkStatus();
  }

  std::string Name(int axis, int64_t at) const override {
    const bool counts_frames = axes_.roles.frames == std::vector{axis};
    return absl::StrCat(counts_frames ? noun_ : axis == 0 ? "row" : "column", " ", at);
  }

  // Returns the pixels in order, each once. As in SciPy, true and true make true.
  std::vector<NonzeroPixel> Finish() && {
    std::ranges::stable_sort(pixels_, {}, &NonzeroPixel::place);
    size_t kept = 0;
    for (const NonzeroPixel pixel : pixels_) {
      if (kept > 0 && pixels_[kept - 1].place == pixel.place) {
        pixels_[kept - 1].value += pixel.value;
      } else {
        pixels_[kept++] = pixel;
      }
      if (array_.is_bool) pixels_[kept - 1].value = 1;
    }
    pixels_.resize(kept);
    std::erase_if(pixels_, [](const NonzeroPixel& pixel) { return pixel.value == 0; });
    return std::move(pixels_);
  }

 private:
  bool IsInside(std::span<const int64_t> index, size_t axis) const {
    return index[axis] >= 0 && index[axis] < array_.sides[axis];
  }

  int64_t FrameOf(std::span<const int64_t> index) const {
    int64_t frame = 0;
    for (const int axis : axes_.roles.frames) frame = frame * array_.sides[axis] + index[axis];
    return frame;
  }

  absl::Status Outside(std::span<const int64_t> index) const {
    const bool has_frame =
        std::ranges::all_of(axes_.roles.frames, [&](int axis) { return IsInside(index, axis); });
    return Invalid(has_frame ? absl::StrCat(noun_, " ", FrameOf(index), ": ") : "",
                   "the file is damaged: the index (", absl::StrJoin(index, ", "),
                   ") is outside the shape ", absl::StrJoin(array_.sides, " x "));
  }

  const SparseArray& array_;
  const ImageAxes& axes_;
  const char* const noun_;
  std::vector<NonzeroPixel> pixels_;
};

class SparseDecoder final : public Decoder {
 public:
  SparseDecoder(Layout layout, SparseArray array, ImageAxes axes, const char* noun)
      : Decoder(std::move(layout)), array_(std::move(array)), axes_(std::move(axes)), noun_(noun) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    RETICLE_RETURN_IF_ERROR(Load());
    std::ranges::fill(values, std::byte{0});
    const int64_t each = layout().shape.pixels();
    for (auto pixel = std::ranges::lower_bound(*pixels_, frame * each, {}, &NonzeroPixel::place);
         pixel != pixels_->end() && pixel->place / each == frame; ++pixel) {
      std::byte* const to = &values[pixel->place % each * layout().type.bytes];
      if (array_.is_bool) {
        *to = std::byte{1};
      } else {
        std::memcpy(to, &pixel->value, sizeof(double));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadNonzero(TakeNonzero take) override {
    RETICLE_RETURN_IF_ERROR(Load());
    const int64_t each = layout().shape.pixels();
    for (const auto [place, value] : *pixels_) take(place / each, place % each, value);
    return absl::OkStatus();
  }

 private:
  absl::Status Load() {
    if (pixels_) return absl::OkStatus();
    PixelCollector collector(array_, axes_, noun_);
    RETICLE_RETURN_IF_ERROR(array_.visit(collector));
    pixels_ = std::move(collector).Finish();
    return absl::OkStatus();
  }

  const SparseArray array_;
  const ImageAxes axes_;
  const char* const noun_;
  std::optional<std::vector<NonzeroPixel>> pixels_;
};

}  // namespace

DecoderOr DecodeSparseArray(SparseArray array, const ImageRequest& request) {
  const int64_t size = CappedProduct(array.sides);
  if (size == 0) return Invalid("the array is empty");
  if (size == INT64_MAX) {
    return absl::OutOfRangeError(
        absl::StrCat("an array of ", absl::StrJoin(array.sides, " x "), " is too large"));
  }
  RETICLE_ASSIGN_OR_RETURN(ImageAxes axes, FindImageAxes(array, request));
  Layout layout = {
      .shape = axes.shape,
      .type = array.is_bool ? StoredType{StoredType::kBool, 1} : StoredType{StoredType::kFloat, 8},
      .type_name = array.type_name,
      .is_sparse = true};
  for (const int axis : axes.roles.frames) layout.leading_axes.push_back(array.sides[axis]);
  layout.frames = CappedProduct(layout.leading_axes);
  return std::make_unique<SparseDecoder>(std::move(layout), std::move(array), std::move(axes),
                                         request.is_mask ? "mask" : "image");
}

absl::Status ForEachInLines(NumberList& starts, int64_t lines, int64_t entries,
                            absl::FunctionRef<std::string(int64_t line)> name,
                            absl::FunctionRef<absl::Status(int64_t line, int64_t entry)> take) {
  if (starts.size() - 1 != lines) {
    return Invalid("the file is damaged: ", starts.name(), " has ", starts.size(),
                   " numbers, and the shape calls for ", lines + 1);
  }
  RETICLE_ASSIGN_OR_RETURN(int64_t entry, starts.Index(0));
  for (int64_t line = 0; line < lines; ++line) {
    RETICLE_ASSIGN_OR_RETURN(const int64_t end, starts.Index(line + 1));
    if ((line == 0 && entry != 0) || end < entry || end > entries) {
      return Invalid(name(line), ": the file is damaged: by ", starts.name(),
                     ", its entries run from ", entry, " to ", end, ", of ", entries, " in all");
    }
    for (; entry < end; ++entry) RETICLE_RETURN_IF_ERROR(take(line, entry));
  }
  return absl::OkStatus();
}

}  // namespace reticle::formats
