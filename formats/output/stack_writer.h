// Where a set of reticles or a run of scenes goes, so that people can look at it or use it again.
#ifndef RETICLE_FORMATS_OUTPUT_STACK_WRITER_H_
#define RETICLE_FORMATS_OUTPUT_STACK_WRITER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "formats/output/contact_sheet.h"
#include "reticle/geometry.h"

namespace reticle::formats {

// The images that a file is to hold.
struct StackPlan {
  ImageKind kind = ImageKind::kReticles;
  Shape shape;
  int64_t count = 0;
  bool is_float64 = false;  // Otherwise the values are rounded to float32.
};

// A file appears, or replaces an older one, only at Commit.
class StackWriter {
 public:
  virtual ~StackWriter() = default;

  virtual absl::Status Add(std::span<const double> image) = 0;
  virtual absl::Status Commit() = 0;

  // For a contact sheet that has all its images.
  virtual std::optional<GreyScale> grey_scale() const { return std::nullopt; }
};

// A stack as .npy or .tif, or a contact sheet as .png.
absl::StatusOr<std::unique_ptr<StackWriter>> OpenStackFile(const std::filesystem::path& path,
                                                           const StackPlan& plan);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_OUTPUT_STACK_WRITER_H_
