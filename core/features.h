// Features are what a node can do beyond the first release of the protocol. A node ignores fields
// that it does not know, and would answer a new kind of request with wrong numbers. So it lists its
// features, and a client sends nothing that the node has not listed.
#ifndef RETICLE_CORE_FEATURES_H_
#define RETICLE_CORE_FEATURES_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "reticle/node.h"

namespace reticle {

// proto/reticle/v1/reticle.proto says what each name means.
inline constexpr char kStacksFeature[] = "stacks";
inline constexpr char kCompactSetsFeature[] = "compact-sets";
inline constexpr char kHeartbeatsFeature[] = "heartbeats";
inline constexpr char kSkipMissingFeature[] = "skip-missing";
inline constexpr char kSubpixelOffsetsFeature[] = "subpixel-offsets";
inline constexpr char kLayersFeature[] = "layers";

// Those of this release.
std::vector<std::string> SupportedFeatures();

bool Lists(const NodeInfo& node, const char* feature);

// What to check a frame's layers against. A node that draws none has no limits for them: the frame
// will go to another.
Limits LimitsForLayers(const NodeInfo& node);

// UNAVAILABLE, naming the first feature that is missing: another node may have it.
absl::Status CheckFeatures(std::span<const std::string> required,
                           std::span<const std::string> listed);

}  // namespace reticle

#endif  // RETICLE_CORE_FEATURES_H_
