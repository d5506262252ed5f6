// Features name the additions to the protocol. A node ignores fields that it does not know, and
// would answer a new kind of request with wrong numbers. So it lists its features, and a client
// uses only nodes that have all of its own.
#ifndef RETICLE_CORE_MODEL_FEATURES_H_
#define RETICLE_CORE_MODEL_FEATURES_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "reticle/node.h"

namespace reticle {

// Those of this release. proto/reticle/v1/reticle.proto says what each name means.
std::vector<std::string> SupportedFeatures();

// UNAVAILABLE, naming the first feature that is missing: another node may have it.
absl::Status CheckFeatures(std::span<const std::string> required,
                           std::span<const std::string> listed);

// The same for all of SupportedFeatures. The error says to upgrade the node.
absl::Status CheckNodeIsCurrent(const NodeInfo& node);

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_FEATURES_H_
