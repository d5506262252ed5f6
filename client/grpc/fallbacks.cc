#include "client/grpc/fallbacks.h"

#include <memory>
#include <string>

#include "core/features.h"
#include "core/limit_checks.h"
#include "core/missing.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

// On the wire, at most: a neighbour's angle and offsets, and the rest of its message.
constexpr int64_t kNeighbourBytes = 14;
constexpr int64_t kOtherBytes = 128;

absl::Status Lacks(const char* feature) { return CheckFeatures({{std::string(feature)}}, {}); }

}  // namespace

absl::Status CheckNodeTakes(const NodeInfo& node, const Frame& frame) {
  if (frame.needs_layers() && !Lists(node, kLayersFeature)) return Lacks(kLayersFeature);
  if (!frame.samples || Lists(node, kSubpixelOffsetsFeature) || HasWholeOffsets(*frame.samples)) {
    return absl::OkStatus();
  }
  const int64_t neighbours = kMostNeighbours * frame.samples->count();
  const bool fits = frame.layers.count() == 0 && neighbours <= node.limits.samples_per_frame &&
                    neighbours * kNeighbourBytes + kOtherBytes <= node.limits.message_bytes;
  return fits ? absl::OkStatus() : Lacks(kSubpixelOffsetsFeature);
}

ByteRope WithoutNans(const ByteRope& pixels, PixelType type) {
  const auto copy = std::make_shared_for_overwrite<std::byte[]>(pixels.size());
  const std::span<std::byte> bytes(copy.get(), pixels.size());
  RopeReader(pixels).CopyTo(bytes.data(), pixels.size());
  ClearNans(bytes, type);
  return ByteRope({bytes}, copy);
}

absl::StatusOr<std::vector<Blend>> ReplaceWithNeighbours(SampleList& samples, SetShape set,
                                                         Shape scene) {
  RETICLE_ASSIGN_OR_RETURN(PlacedSamples placed,
                           PlaceSamples(samples, set, scene, Edge::kZero, WidestLimits()));
  samples = {samples.set_id};
  Indices indices;
  for (const Placement& at : placed.placements) {
    indices.values.push_back(at.reticle);
    samples.dx.push_back(at.left - CentredAt(scene.width, set.reticle.width));
    samples.dy.push_back(CentredAt(scene.height, set.reticle.height) - at.top);
  }
  if (placed.degrees.empty()) {
    samples.masks = std::move(indices);
  } else {
    samples.masks = Angles{std::move(placed.degrees)};
  }
  return std::move(placed.blends);
}

}  // namespace reticle::client
