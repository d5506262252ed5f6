// Which page of an OME-TIFF holds each plane of its images.
#ifndef RETICLE_FORMATS_IMAGES_TIFF_OME_H_
#define RETICLE_FORMATS_IMAGES_TIFF_OME_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "reticle/geometry.h"

namespace reticle::formats {

struct OmePlane {
  int64_t page = -1;  // Thumbnails count too.
  int64_t channel = 0;
  int64_t channels = 1;  // Of its series, less those within a pixel.
  Shape shape;           // It is 0 x 0 if the description does not say.
};

// The planes of each series in turn, in its DimensionOrder. There are none if the description is
// not OME's. The file has `pages` pages, whose pixels have `samples` channels each.
absl::StatusOr<std::vector<OmePlane>> ListOmePlanes(absl::string_view description, int64_t pages,
                                                    int samples);

// For pages that are not those of the description.
absl::Status OmeMismatch(absl::string_view cause);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TIFF_OME_H_
