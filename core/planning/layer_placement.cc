// Checks each layer's arguments, and works out its centre, its rotation and its reach.
#include "core/planning/layer_placement.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/model/limit_checks.h"
#include "core/numerics/degrees.h"
#include "core/planning/offsets.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// One of a list's layers, with the defaults filled in.
struct ListedLayer {
  ListedLayer(const LayerList& list, size_t i)
      : set_id(list.set_ids[i]),
        index(list.indices.empty() ? 0 : list.indices[i]),
        dx(list.dx.empty() ? 0 : list.dx[i]),
        dy(list.dy.empty() ? 0 : list.dy[i]),
        angle(list.angles.empty() ? 0 : list.angles[i]),
        scale(list.scales.empty() ? 1 : list.scales[i]),
        gain(list.gains.empty() ? 1 : list.gains[i]),
        mode(list.modes.empty() ? LayerMode::kAdd : list.modes[i]) {}

  uint32_t set_id;
  int32_t index;
  double dx, dy, angle, scale, gain;
  LayerMode mode;
};

absl::Status CheckLayer(const ListedLayer& layer, FindSet find_set, const Limits& limits) {
  const std::optional<DeviceSet> set = find_set(layer.set_id);
  if (!set) {
    return absl::InvalidArgumentError(absl::StrCat("set ", layer.set_id, " is not attached"));
  }
  if (set->encoding == Encoding::kSparse) {
    return absl::InvalidArgumentError("a sparse set cannot be drawn; attach the image as an array");
  }
  if (const int32_t count = set->shape.count; layer.index < 0 || layer.index >= count) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no image ", layer.index, "; the set has ",
                     count > 0 ? absl::StrCat("0 to ", count - 1) : "none"));
  }
  for (const auto& [name, value] : {std::pair("dx", layer.dx),
                                    {"dy", layer.dy},
                                    {"the angle", layer.angle},
                                    {"the scale", layer.scale},
                                    {"the gain", layer.gain}}) {
    if (!std::isfinite(value)) return absl::InvalidArgumentError(absl::StrCat(name, " is ", value));
  }
  if (layer.mode != LayerMode::kAdd && layer.mode != LayerMode::kOcclude) {
    return absl::InvalidArgumentError("the mode must be add or occlude");
  }
  if (layer.scale <= 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the scale is ", layer.scale, "; it must be more than 0"));
  }
  if (layer.scale > limits.layer_scale || layer.scale < 1.0 / limits.layer_scale) {
    return absl::OutOfRangeError(absl::StrFormat(
        "a scale of %.15g is past the limit of 1/%d to %d (reticled --max-layer-scale)",
        layer.scale, limits.layer_scale, limits.layer_scale));
  }
  return absl::OkStatus();
}

// The first of a scene's rows or columns that are within `radius` of `centre`, and how many are.
std::pair<int32_t, int32_t> Within(double radius, double centre, int32_t side) {
  // The margin is far more than the rounding errors of a point's position.
  constexpr double kRoundingMargin = 1e-3;
  const double first = std::clamp<double>(std::ceil(centre - radius - kRoundingMargin), 0, side);
  const double end =
      std::clamp<double>(std::floor(centre + radius + kRoundingMargin) + 1, first, side);
  return {static_cast<int32_t>(first), static_cast<int32_t>(end - first)};
}

PlacedLayer PlaceLayer(const ListedLayer& layer, const DeviceSet& set, Shape scene) {
  const Shape shape = set.shape.reticle;
  const SinCos turn = layer.angle == 0 ? SinCos{0, 1} : SinCosOfDegrees(layer.angle);
  const double centre_x =
      (CentredAt(scene.width, shape.width) + 0.5 * (shape.width - 1)) + RoundOffset(layer.dx);
  const double centre_y =
      (CentredAt(scene.height, shape.height) + 0.5 * (shape.height - 1)) - RoundOffset(layer.dy);
  const auto points = static_cast<int32_t>(std::ceil(1 / layer.scale));
  const double half_step = 0.5 / points;

  // Interpolation spreads the image to the centres of the pixels just outside it, and a scene's
  // pixel sees it with its outermost points first.
  const double across = layer.scale * 0.5 * (shape.width + 1);
  const double down = layer.scale * 0.5 * (shape.height + 1);
  const double spread = (points - 1) * half_step;
  const auto [left, width] = Within(
      std::abs(turn.cos) * across + std::abs(turn.sin) * down + spread, centre_x, scene.width);
  const auto [top, height] = Within(
      std::abs(turn.sin) * across + std::abs(turn.cos) * down + spread, centre_y, scene.height);
  return {.reach = {top, left, height, width},
          .image = set.reticle(layer.index),
          .values = set.values,
          .shape = shape,
          .encoding = set.encoding,
          .mode = layer.mode,
          .centre_x = centre_x,
          .centre_y = centre_y,
          .cos = turn.cos / layer.scale,
          .sin = turn.sin / layer.scale,
          .gain = layer.gain,
          .points = points,
          .half_step = half_step};
}

}  // namespace

absl::Status CheckLayers(const LayerList& layers, FindSet find_set, const Limits& limits) {
  const int64_t count = layers.count();
  RETICLE_RETURN_IF_ERROR(CheckLayerCount(count, limits));
  for (const auto& [name, values] : {std::pair("index", layers.indices.size()),
                                     {"dx", layers.dx.size()},
                                     {"dy", layers.dy.size()},
                                     {"angle", layers.angles.size()},
                                     {"scale", layers.scales.size()},
                                     {"gain", layers.gains.size()},
                                     {"mode", layers.modes.size()}}) {
    RETICLE_RETURN_IF_ERROR(CheckOneEach(name, values, count, "layers"));
  }
  if (count == 0) return absl::OkStatus();
  const StandardFloatEnvironment environment;
  for (int64_t i = 0; i < count; ++i) {
    const absl::Status bad = CheckLayer(ListedLayer(layers, i), find_set, limits);
    if (!bad.ok()) return {bad.code(), absl::StrCat("layer ", i, ": ", bad.message())};
  }
  return absl::OkStatus();
}

std::vector<PlacedLayer> PlaceLayers(const LayerList& layers, FindSet find_set, Shape scene) {
  std::vector<PlacedLayer> placed;
  if (layers.count() == 0) return placed;
  const StandardFloatEnvironment environment;
  placed.reserve(layers.count());
  for (int64_t i = 0; i < layers.count(); ++i) {
    const ListedLayer listed(layers, i);
    const PlacedLayer layer = PlaceLayer(listed, *find_set(listed.set_id), scene);
    if (layer.reach.pixels() > 0 && layer.gain != 0) placed.push_back(layer);
  }
  return placed;
}

std::vector<Rect> WhereLayersDiffer(std::span<const PlacedLayer> before,
                                    std::span<const PlacedLayer> after) {
  // Any pairing of equal layers that keeps their order will do. They are paired from the end for as
  // long as they match, and otherwise by their places, so that adding or removing one moves no
  // other.
  const StandardFloatEnvironment environment;  // Denormal gains must not compare as equal.
  while (!before.empty() && !after.empty() && before.back() == after.back()) {
    before = before.first(before.size() - 1);
    after = after.first(after.size() - 1);
  }
  if (before.size() > after.size()) std::swap(before, after);
  std::vector<Rect> rects;
  rects.reserve(after.size());
  for (size_t i = 0; i < after.size(); ++i) {
    if (i < before.size() && before[i] == after[i]) continue;
    const Rect now = after[i].reach;
    const Rect was = i < before.size() ? before[i].reach : now;
    if (const Rect both = BoxAround(was, now); both.pixels() <= was.pixels() + now.pixels()) {
      rects.push_back(both);
    } else {
      rects.insert(rects.end(), {was, now});
    }
  }
  return rects;
}

}  // namespace reticle
