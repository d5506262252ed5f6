// Where a set of reticles goes, so that people can look at it.
#ifndef RETICLE_FORMATS_MASK_WRITER_H_
#define RETICLE_FORMATS_MASK_WRITER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"

namespace reticle::formats {

// A file appears, or replaces an older one, only at Commit.
class MaskWriter {
 public:
  virtual ~MaskWriter() = default;

  virtual absl::Status Add(std::span<const float> reticle) = 0;
  virtual absl::Status Commit() = 0;
};

// For `count` reticles: a float32 stack as .npy or .tif, or a contact sheet as .png.
absl::StatusOr<std::unique_ptr<MaskWriter>> OpenMaskFile(const std::filesystem::path& path,
                                                         Shape shape, int32_t count);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_MASK_WRITER_H_
