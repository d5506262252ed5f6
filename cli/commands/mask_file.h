#ifndef RETICLE_CLI_COMMANDS_MASK_FILE_H_
#define RETICLE_CLI_COMMANDS_MASK_FILE_H_

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/planning/placement.h"
#include "formats/images/image_stack.h"
#include "reticle/interpolation.h"
#include "reticle/limits.h"
#include "reticle/reticle_set.h"

namespace reticle::cli {

// The open files of a set of reticles, or of a template.
class MaskFile {
 public:
  static absl::StatusOr<MaskFile> Open(std::span<const std::string> names,
                                       formats::FileOrder order = formats::FileOrder::kUnspecified);

  const std::string& name() const { return name_; }
  const formats::ImageStack& images() const { return *stack_; }
  SetShape shape() const;

  // These two go by the header alone.
  absl::Status CheckAsSet(const Limits& limits) const;
  absl::Status CheckAsTemplate(const Recipe& recipe, const Limits& limits) const;

  // A set that reads the file whenever it needs its pixels, and tells `on_read` of each reticle.
  absl::StatusOr<ReticleSet> ToSet(const SetCheck& check = {},
                                   const std::function<void(int32_t index)>& on_read = {}) const;

 private:
  MaskFile() = default;

  std::string name_;
  std::shared_ptr<formats::ImageStack> stack_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_MASK_FILE_H_
