#ifndef RETICLE_CLI_MASK_FILE_H_
#define RETICLE_CLI_MASK_FILE_H_

#include <memory>
#include <string>

#include "core/placement.h"
#include "formats/image_stack.h"
#include "reticle/limits.h"
#include "reticle/reticle_set.h"

namespace reticle::cli {

// An open file of reticles, or of a template.
class MaskFile {
 public:
  static absl::StatusOr<MaskFile> Open(const std::string& path);

  SetShape shape() const;

  // A set that reads the file whenever it needs its pixels. One past the limits is refused unread.
  absl::StatusOr<ReticleSet> ToSet(const Limits& limits) const;

 private:
  MaskFile(std::string path, std::shared_ptr<formats::ImageStack> stack)
      : path_(std::move(path)), stack_(std::move(stack)) {}

  std::string path_;
  std::shared_ptr<formats::ImageStack> stack_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_MASK_FILE_H_
