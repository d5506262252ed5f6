// Reads a set of reticles, or a template, from image files.
#ifndef RETICLE_CLI_COMMANDS_MASK_FILE_H_
#define RETICLE_CLI_COMMANDS_MASK_FILE_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/planning/placement.h"
#include "formats/images/image_stack.h"
#include "reticle/interpolation.h"
#include "reticle/limits.h"
#include "reticle/reticle_set.h"

namespace reticle::cli {

class MaskFile {
 public:
  // Sparse files give a sparse set, whose pixels are read at once.
  static absl::StatusOr<MaskFile> OpenSet(std::span<const std::string> names,
                                          formats::FileOrder order, std::optional<Shape> scene);
  static absl::StatusOr<MaskFile> OpenTemplate(const std::string& name);

  const std::string& name() const { return name_; }
  const formats::ImageStack& images() const { return *stack_; }
  SetShape shape() const;
  // The file must outlive the outline.
  SetOutline outline() const;

  // Both checks use only the files' headers, and read no pixels.
  absl::Status CheckAsSet(const Limits& limits) const;
  absl::Status CheckAsTemplate(const Recipe& recipe, const Limits& limits) const;

  // A dense set reads the files whenever it needs pixels, and calls `on_read` for each mask.
  absl::StatusOr<ReticleSet> ToSet(const SetCheck& check = {},
                                   const std::function<void(int32_t index)>& on_read = {}) const;

 private:
  MaskFile() = default;

  static absl::StatusOr<MaskFile> Open(std::span<const std::string> names,
                                       const formats::OpenOptions& options);
  absl::Status ReadSparseSet();

  std::string name_;
  std::shared_ptr<formats::ImageStack> stack_;
  std::optional<ReticleSet> sparse_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_MASK_FILE_H_
