// What the library does itself, to the same bits, for a node that lacks a feature.
#ifndef RETICLE_CLIENT_GRPC_FALLBACKS_H_
#define RETICLE_CLIENT_GRPC_FALLBACKS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/messages.h"

namespace reticle::client {

// OK if the node can take the frame, as it is or through the functions below. Otherwise
// UNAVAILABLE, naming the feature that it lacks.
absl::Status CheckNodeTakes(const NodeInfo& node, const Frame& frame);

// For a node that lacks "skip-missing": a copy of the pixels in which each NaN is +0.
ByteRope WithoutNans(const ByteRope& pixels, PixelType type);

// For a node that lacks "subpixel-offsets": replaces the samples with their neighbours at whole
// offsets, and returns how to blend the radiances of those. With no blends, they are the samples'.
absl::StatusOr<std::vector<Blend>> ReplaceWithNeighbours(SampleList& samples, SetShape set,
                                                         Shape scene);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_GRPC_FALLBACKS_H_
