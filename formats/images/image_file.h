// One file of images.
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

// As OpenImageStack, which most callers want. The options must have warnings.
absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageFile(const ImageName& name,
                                                          const OpenOptions& options);

struct FileContents {
  std::string format;
  std::vector<ArrayEntry> entries;
  bool needs_name = false;  // Without one it cannot be opened.
};

// The arrays in a file. There are none if its format has no names for them.
absl::StatusOr<FileContents> ListContents(const ImageName& name);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_IMAGE_FILE_H_
