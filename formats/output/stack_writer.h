// Writes a set of reticles or a run of scenes to a file, for people to look at or use again.
#ifndef RETICLE_FORMATS_OUTPUT_STACK_WRITER_H_
#define RETICLE_FORMATS_OUTPUT_STACK_WRITER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/output/contact_sheet.h"
#include "formats/output_file.h"
#include "reticle/geometry.h"

namespace reticle::formats {

// The images that a file is to hold.
struct StackPlan {
  ImageKind kind = ImageKind::kReticles;
  Shape shape;
  int64_t count = 0;
  bool is_float64 = false;  // If false, the values are rounded to float32.
  // In .npy, the axes that the images lie along, the last fastest. Empty means one, of `count`.
  std::vector<int64_t> leading_axes = {};
};

// A file appears, or replaces an older one, only at Commit.
class StackWriter {
 public:
  StackWriter(OutputFile file, StackPlan plan) : file_(std::move(file)), plan_(std::move(plan)) {}
  virtual ~StackWriter() = default;

  // Both refuse images that differ from the plan in size or number.
  absl::Status Add(std::span<const double> image);
  absl::Status Commit();

  // Returns the scale of a contact sheet that has all its images, or nullopt for other formats.
  virtual std::optional<GreyScale> grey_scale() const { return std::nullopt; }

 protected:
  // Converts the image to the planned type. The view lasts until the next call.
  std::span<const std::byte> AsStored(std::span<const double> image);

  OutputFile file_;
  const StackPlan plan_;

 private:
  // By default the values are appended as they are, which is what .npy needs.
  virtual absl::Status Write(std::span<const double> image) {
    return file_.Append(AsStored(image));
  }
  virtual absl::Status Finish() { return absl::OkStatus(); }

  int64_t added_ = 0;
  std::vector<float> rounded_;
};

// Opens a stack as .npy or .tif, or a contact sheet as .png.
absl::StatusOr<std::unique_ptr<StackWriter>> OpenStackFile(const std::filesystem::path& path,
                                                           const StackPlan& plan);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_OUTPUT_STACK_WRITER_H_
