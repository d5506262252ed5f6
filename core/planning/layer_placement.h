// Checks the layers that a client lists, and places them on its scene.
#ifndef RETICLE_CORE_PLANNING_LAYER_PLACEMENT_H_
#define RETICLE_CORE_PLANNING_LAYER_PLACEMENT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/backend.h"
#include "core/model/frame.h"
#include "core/numerics/layer.h"
#include "reticle/limits.h"

namespace reticle {

// Returns a set, or nullopt if it is not attached. CheckLayers reads only the set's shape.
using FindSet = absl::FunctionRef<std::optional<DeviceSet>(uint32_t set_id)>;

// An error names the first bad layer.
absl::Status CheckLayers(const LayerList& layers, FindSet find_set, const Limits& limits);

// The layers must have been checked. Those that can change nothing in the scene are left out.
std::vector<PlacedLayer> PlaceLayers(const LayerList& layers, FindSet find_set, Shape scene);

// Rectangles outside which two lists of layers draw the same.
std::vector<Rect> WhereLayersDiffer(std::span<const PlacedLayer> before,
                                    std::span<const PlacedLayer> after);

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_LAYER_PLACEMENT_H_
