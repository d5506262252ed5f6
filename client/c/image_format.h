// Describes the caller's images, and converts them between row-major and column-major order.
#ifndef RETICLE_CLIENT_C_IMAGE_FORMAT_H_
#define RETICLE_CLIENT_C_IMAGE_FORMAT_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "client/c/constants.h"

namespace reticle::c {

// How the caller's images lie in memory, one after another.
struct ImageFormat {
  Shape shape;
  PixelType type = PixelType::kFloat32;
  PixelOrder order = PixelOrder::kRowMajor;

  // `type` and `order` are constants of <reticle/c.h>. The shape is not checked.
  static absl::StatusOr<ImageFormat> Of(Shape shape, int type, int order);
  // The same for `count` reticles. It also checks their number, their shape and their full scale.
  static absl::StatusOr<ImageFormat> OfSet(int32_t count, Shape shape, int type, int order,
                                           double full_scale);

  int64_t bytes() const { return shape.pixels() * PixelBytes(type); }
  bool is_column_major() const { return order == PixelOrder::kColumnMajor; }

  // Checks that the argument `pixels` is `images` such images.
  absl::Status Check(const void* pixels, size_t size, int64_t images) const;

  // Copies an image in this format to a row-major one. `part`, if given, must lie inside it.
  void ToRows(const void* from, void* to) const;
  void ToRows(const void* from, void* to, Rect part) const;
  // Copies a row-major image to one in this format.
  void FromRows(const void* from, void* to) const;

  // Describes `frames` such images as a stack, with no copy.
  Stack AsStack(const void* pixels, int64_t frames) const;
  // The same for images in a GPU's memory.
  GpuImages OnGpu(const void* pixels, int64_t frames, void* stream) const;

 private:
  ImageStrides Strides(const void* pixels, int64_t frames) const;
};

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_IMAGE_FORMAT_H_
