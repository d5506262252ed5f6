#ifndef RETICLE_FORMATS_IMAGES_FILE_LIST_H_
#define RETICLE_FORMATS_IMAGES_FILE_LIST_H_

#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/image_name.h"
#include "formats/warnings.h"

namespace reticle::formats {

// The image files in a folder, in numeric order, each with the folder's NAME and keys. There is at
// least one.
absl::StatusOr<std::vector<ImageName>> ImagesInFolder(const ImageName& folder, Warnings& warnings);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_FILE_LIST_H_
