#include "core/model/strides.h"

#include <array>
#include <vector>

#include "absl/strings/str_cat.h"

namespace reticle {

absl::StatusOr<int64_t> CountFrames(const ImageStrides& strides) {
  int64_t frames = 1;
  for (const ImageStrides::Axis axis : strides.frames) {
    if (axis.length < 0 || __builtin_mul_overflow(frames, axis.length, &frames)) {
      return absl::InvalidArgumentError(
          absl::StrCat("a stack's axis cannot have the length ", axis.length));
    }
  }
  if (frames > 0 && strides.first_pixel == nullptr)
    return absl::InvalidArgumentError("the stack's pixels are null");
  return frames;
}

void FindCorners(const ImageStrides& strides, int64_t first, std::span<const std::byte*> corners) {
  const ImageStrides::Axis last =
      strides.frames.empty() ? ImageStrides::Axis{1, 0} : strides.frames.back();
  for (size_t done = 0; done < corners.size();) {
    const auto* corner = static_cast<const std::byte*>(strides.first_pixel);
    int64_t rest = first;
    for (auto axis = strides.frames.rbegin(); axis != strides.frames.rend(); ++axis) {
      corner += rest % axis->length * axis->stride;
      rest /= axis->length;
    }
    // The frames along the last axis need no division.
    const auto run = std::min<int64_t>(last.length - first % last.length, corners.size() - done);
    for (int64_t i = 0; i < run; ++i) corners[done++] = corner + i * last.stride;
    first += run;
  }
}

bool ArePacked(std::span<const ImageStrides::Axis> axes, int64_t bytes) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (axis->length > 1 && axis->stride != bytes) return false;
    if (__builtin_mul_overflow(bytes, axis->length, &bytes)) return false;
  }
  return true;
}

bool HasPackedRows(const GpuImages& images) {
  const ImageStrides::Axis axes[] = {{images.shape.height, images.strides.row},
                                     {images.shape.width, images.strides.column}};
  return ArePacked(axes, PixelBytes(images.type));
}

absl::StatusOr<Bytes> ExtentOf(const GpuImages& images) {
  const int64_t pixel_bytes = PixelBytes(images.type);
  const auto first = reinterpret_cast<intptr_t>(images.strides.first_pixel);
  bool is_aligned = first % pixel_bytes == 0;
  bool overflows = false;
  int64_t lowest = first;
  int64_t highest = first;
  const auto add = [&](ImageStrides::Axis axis) {
    if (axis.length == 1) return;
    is_aligned = is_aligned && axis.stride % pixel_bytes == 0;
    int64_t& end = axis.stride < 0 ? lowest : highest;
    int64_t reach = 0;
    overflows = overflows || __builtin_mul_overflow(axis.length - 1, axis.stride, &reach) ||
                __builtin_add_overflow(end, reach, &end);
  };
  for (const ImageStrides::Axis axis : images.strides.frames) add(axis);
  add({images.shape.height, images.strides.row});
  add({images.shape.width, images.strides.column});
  if (overflows || lowest <= 0 || highest > INT64_MAX - pixel_bytes) {
    return absl::InvalidArgumentError("the strides reach outside the range of addresses");
  }
  if (!is_aligned) {
    return absl::InvalidArgumentError(absl::StrCat("on a GPU, the address and strides of ",
                                                   ToString(images.type),
                                                   " pixels must be multiples of ", pixel_bytes));
  }
  return Bytes(static_cast<const std::byte*>(images.strides.first_pixel) + (lowest - first),
               highest - lowest + pixel_bytes);
}

}  // namespace reticle
