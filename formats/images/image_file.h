// Opens or lists a single image file. Most callers want OpenImageStack instead.
#ifndef RETICLE_FORMATS_IMAGES_IMAGE_FILE_H_
#define RETICLE_FORMATS_IMAGES_IMAGE_FILE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/decoding/container.h"
#include "formats/images/image_name.h"
#include "formats/images/image_stack.h"

namespace reticle::formats {

absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageFile(const ImageName& name,
                                                          const OpenOptions& options);

struct FileContents {
  std::string format;
  std::vector<ArrayEntry> entries;
  bool needs_name = false;  // Whether the file can be opened only with a NAME.
};

// Lists the arrays in a file. There are none if its format does not name them.
absl::StatusOr<FileContents> ListContents(const ImageName& name);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_IMAGE_FILE_H_
