// Finds which page of an OME-TIFF holds each plane of its images.
#ifndef RETICLE_FORMATS_IMAGES_TIFF_OME_H_
#define RETICLE_FORMATS_IMAGES_TIFF_OME_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "reticle/geometry.h"

namespace reticle::formats {

struct OmePlane {
  int64_t page = -1;  // The page's number, with thumbnails counted.
  int64_t channel = 0;
  int64_t channels = 1;  // The series' channels, not counting those within a pixel.
  Shape shape;           // 0 x 0 if the description does not say.
};

// Lists the planes of each series in turn, in its DimensionOrder. There are none if the description
// is not OME's. The file has `pages` pages, whose pixels have `samples` channels each.
absl::StatusOr<std::vector<OmePlane>> ListOmePlanes(absl::string_view description, int64_t pages,
                                                    int samples);

// Returns the error for a file whose pages disagree with its OME description.
absl::Status OmeMismatch(absl::string_view cause);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TIFF_OME_H_
