#include "core/model/features.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "util/text.h"

namespace reticle {

std::vector<std::string> SupportedFeatures() {
  return {"required-features", "stacks",        "compact-sets",   "heartbeats",   "skip-missing",
          "subpixel-offsets",  "layers",        "opaque-hides",   "load-reports", "pixel-types",
          "sparse-sets",       "frame-offsets", "partial-frames", "adjoint"};
}

absl::Status CheckFeatures(std::span<const std::string> required,
                           std::span<const std::string> listed) {
  // A status travels in a header, so it cannot repeat a name of any length.
  constexpr size_t kShownBytes = 64;
  for (const std::string& feature : required) {
    if (std::ranges::find(listed, feature) != listed.end()) continue;
    return absl::UnavailableError(
        absl::StrCat("this node lacks the feature ", Quoted(feature.substr(0, kShownBytes))));
  }
  return absl::OkStatus();
}

absl::Status CheckNodeIsCurrent(const NodeInfo& node) {
  absl::Status status = CheckFeatures(SupportedFeatures(), node.features);
  if (status.ok()) return status;
  return absl::UnavailableError(
      absl::StrCat(status.message(), ", and so is older than this client; upgrade the node"));
}

}  // namespace reticle
