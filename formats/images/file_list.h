// Turns the names of files and folders that a user gives into an ordered list of image files.
#ifndef RETICLE_FORMATS_IMAGES_FILE_LIST_H_
#define RETICLE_FORMATS_IMAGES_FILE_LIST_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/image_name.h"
#include "formats/images/image_stack.h"

namespace reticle::formats {

// Parses the names, puts them in order, and replaces each folder with its images in numeric order.
absl::StatusOr<std::vector<ImageName>> ListImageFiles(std::span<const std::string> typed,
                                                      const OpenOptions& options);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_FILE_LIST_H_
