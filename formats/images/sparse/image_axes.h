// Decides how a sparse array holds images: along two of its axes, or flattened along one.
#ifndef RETICLE_FORMATS_IMAGES_SPARSE_IMAGE_AXES_H_
#define RETICLE_FORMATS_IMAGES_SPARSE_IMAGE_AXES_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "formats/images/decoding/axis_roles.h"
#include "formats/images/sparse/sparse_array.h"

namespace reticle::formats {

struct ImageAxes {
  Shape shape;
  AxisRoles roles;  // For flattened images, the row and the column are the same axis.
  std::optional<FlatOrder> flat_order = {};  // It is set if the images are flattened.

  // Returns where an index that is inside the array lies in its image, in reading order.
  int64_t PixelOf(std::span<const int64_t> index) const;
};

absl::StatusOr<ImageAxes> FindImageAxes(const SparseArray& array, const ImageRequest& request);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_SPARSE_IMAGE_AXES_H_
