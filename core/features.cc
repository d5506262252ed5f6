#include "core/features.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/limit_checks.h"
#include "util/text.h"

namespace reticle {

std::vector<std::string> SupportedFeatures() {
  return {"required-features", kStacksFeature,          kCompactSetsFeature, kHeartbeatsFeature,
          kSkipMissingFeature, kSubpixelOffsetsFeature, kLayersFeature};
}

bool Lists(const NodeInfo& node, const char* feature) {
  return std::ranges::find(node.features, feature) != node.features.end();
}

Limits LimitsForLayers(const NodeInfo& node) {
  return node.limits.layers_per_frame > 0 ? node.limits : WidestLimits();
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

}  // namespace reticle
