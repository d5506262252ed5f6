#include "client/c/image_format.h"

#include <cstring>

#include "client/c/boundary.h"
#include "client/session/set_source.h"
#include "core/model/limit_checks.h"
#include "reticle/embedded.h"
#include "util/transpose.h"

namespace reticle::c {

absl::StatusOr<ImageFormat> ImageFormat::Of(Shape shape, int type, int order) {
  ImageFormat format{shape};
  RETICLE_ASSIGN_OR_RETURN(format.type, ToPixelType(type));
  RETICLE_ASSIGN_OR_RETURN(format.order, ToOrder(order));
  return format;
}

absl::StatusOr<ImageFormat> ImageFormat::OfSet(int32_t count, Shape shape, int type, int order,
                                               double full_scale) {
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape, count, WidestLimits()));
  RETICLE_RETURN_IF_ERROR(client::CheckFullScale(full_scale));
  return Of(shape, type, order);
}

absl::Status ImageFormat::Check(const void* pixels, size_t size, int64_t images) const {
  return CheckArray("pixels", pixels, size, "bytes", {images, bytes()}, [&] {
    return absl::StrCat(images, images == 1 ? " image of " : " images of ", ToString(shape), " ",
                        ToString(type));
  });
}

void ImageFormat::ToRows(const void* from, void* to) const {
  ToRows(from, to, {0, 0, shape.height, shape.width});
}

void ImageFormat::ToRows(const void* from, void* to, Rect part) const {
  const int size = PixelBytes(type);
  const int64_t row_bytes = int64_t{shape.width} * size;
  const int64_t corner = part.top * row_bytes + part.left * size;
  const auto* source = static_cast<const std::byte*>(from);
  auto* target = static_cast<std::byte*>(to);
  if (is_column_major()) {
    const int64_t column_bytes = int64_t{shape.height} * size;
    Transpose({source + part.left * column_bytes + part.top * size, part.width, part.height,
               column_bytes, size},
              target + corner, row_bytes);
    return;
  }
  for (int64_t row = 0, at = corner; row < part.height; ++row, at += row_bytes) {
    std::memcpy(target + at, source + at, int64_t{part.width} * size);
  }
}

void ImageFormat::FromRows(const void* from, void* to) const {
  // A row-major image is the column-major form of its own transpose.
  ImageFormat{{shape.width, shape.height}, type, order}.ToRows(from, to);
}

ImageStrides ImageFormat::Strides(const void* pixels, int64_t frames) const {
  const int64_t size = PixelBytes(type);
  if (is_column_major()) return {pixels, {{frames, bytes()}}, size, shape.height * size};
  return {pixels, {{frames, bytes()}}, shape.width * size, size};
}

Stack ImageFormat::AsStack(const void* pixels, int64_t frames) const {
  return {type, Strides(pixels, frames)};
}

GpuImages ImageFormat::OnGpu(const void* pixels, int64_t frames, void* stream) const {
  return reticle::OnGpu(type, shape, Strides(pixels, frames), stream);
}

}  // namespace reticle::c
