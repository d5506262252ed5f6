#include "formats/images/sparse/image_axes.h"

#include "absl/strings/str_join.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Returns the axis of a matrix that has a place for each pixel of `shape`, if there is one.
std::optional<int> AxisOfPixels(const Sides& sides, Shape shape) {
  if (sides.size() != 2 || sides == Sides{shape.height, shape.width}) return std::nullopt;
  if (sides[1] == shape.pixels()) return 1;
  return sides[0] == shape.pixels() ? std::optional(0) : std::nullopt;
}

absl::StatusOr<ImageAxes> FlattenedAxes(const SparseArray& array, const ImageName& name,
                                        Shape shape, int axis) {
  std::optional<FlatOrder> order = name.pixels ? name.pixels : array.usual_order;
  if (shape.height == 1 || shape.width == 1) order = FlatOrder::kByRow;  // The two are the same.
  if (!order) {
    return Invalid("SciPy wrote this MAT-file, so its images may be flattened in either order: ",
                   "add :pixels=by-row to the name for NumPy's ravel(), or :pixels=by-column for ",
                   "MATLAB's mask(:)");
  }
  return ImageAxes{shape, {.frames = {1 - axis}, .row = axis, .column = axis}, order};
}

}  // namespace

int64_t ImageAxes::PixelOf(std::span<const int64_t> index) const {
  const int64_t at = index[roles.column];
  if (!flat_order) return index[roles.row] * shape.width + at;
  return flat_order == FlatOrder::kByRow ? at : at % shape.height * shape.width + at / shape.height;
}

absl::StatusOr<ImageAxes> FindImageAxes(const SparseArray& array, const ImageRequest& request) {
  const ImageName& name = request.name;
  const bool has_roles = !name.axes.empty() || name.channel;
  if (has_roles && name.shape) return Invalid("shape= does not go with axes= or channel=");
  const std::optional<Shape> wanted = name.shape ? name.shape : request.scene;
  if (const auto axis = wanted && !has_roles ? AxisOfPixels(array.sides, *wanted) : std::nullopt) {
    return FlattenedAxes(array, name, *wanted, *axis);
  }

  if (const Sides& sides = array.sides; request.scene && !name.shape && !has_roles &&
                                        sides.size() == 2 &&
                                        ((sides[0] < wanted->height && sides[1] > wanted->width) ||
                                         (sides[0] > wanted->height && sides[1] < wanted->width)) &&
                                        CheckedShape(sides[0], sides[1]).ok()) {
    return Invalid("a matrix of ", absl::StrJoin(sides, " x "),
                   " has no column for each of the scenes' ", wanted->pixels(),
                   " pixels: add :shape=HxW to the name for flattened masks of ",
                   "another shape, or :axes=yx if it is one mask");
  }

  RETICLE_ASSIGN_OR_RETURN(AxisRoles roles, AssignAxes({.sides = array.sides}, request));
  const absl::StatusOr<Shape> shape =
      CheckedShape(array.sides[roles.row], array.sides[roles.column]);
  if (shape.ok() && name.shape.value_or(*shape) == *shape) return ImageAxes{*shape, roles};
  const std::string sides = absl::StrJoin(array.sides, " x ");
  if (name.shape) {
    return Invalid("the array is ", sides, ", but images of ", ToString(*name.shape),
                   " need a matrix with a column for each of their ", name.shape->pixels(),
                   " pixels");
  }
  if (array.sides.size() > 2 || has_roles) return shape.status();
  return absl::OutOfRangeError(
      absl::StrCat("a matrix of ", sides, " is too large for one image",
                   wanted ? absl::StrCat(", and has no column for each of the scenes' ",
                                         wanted->pixels(), " pixels")
                          : "",
                   kFlatImagesHint));
}

}  // namespace reticle::formats
