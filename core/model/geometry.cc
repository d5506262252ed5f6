#include "reticle/geometry.h"

#include "absl/strings/str_cat.h"

namespace reticle {

std::string ToString(Shape shape) { return absl::StrCat(shape.height, " x ", shape.width); }

std::string ToString(Rect rect) {
  return absl::StrCat(rect.height, " x ", rect.width, " at row ", rect.top, ", column ", rect.left);
}

}  // namespace reticle
