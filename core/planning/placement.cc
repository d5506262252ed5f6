// Turns each sample's offset into one, two or four windows at whole pixels of the scene.
#include "core/planning/placement.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/model/limit_checks.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// The positions along one axis that keep a part of a reticle inside the scene.
struct Travel {
  int32_t centred;  // The reticle's first row or column at offset 0.
  int32_t least;
  int32_t most;  // Below `least` if the part is the larger.

  Travel(int32_t scene, int32_t reticle, int32_t first, int32_t length)
      : centred(CentredAt(scene, reticle)), least(-first), most(scene - first - length) {}
};

absl::Status LeavesScene(int64_t sample, SubpixelOffset offset, const SetOutline& set,
                         int32_t index, Shape scene) {
  const Shape reticle = set.shape.reticle;
  const Rect box = set.BoxOf(index);
  const Travel rows(scene.height, reticle.height, box.top, box.height);
  const Travel columns(scene.width, reticle.width, box.left, box.width);
  const std::string room =
      rows.most < rows.least || columns.most < columns.least
          ? "it does not fit at any offset"
          : absl::StrCat("dx may be ", columns.least - columns.centred, " to ",
                         columns.most - columns.centred, " and dy ", rows.centred - rows.most,
                         " to ", rows.centred - rows.least);
  const std::string what = set.is_sparse ? absl::StrCat("the open part of reticle ", index)
                                         : absl::StrCat("the ", ToString(reticle), " reticle");
  return absl::InvalidArgumentError(absl::StrFormat(
      "sample %d: at dx = %.15g, dy = %.15g %s leaves the %s scene; %s, unless edge = zero", sample,
      offset.dx, offset.dy, what, ToString(scene), room));
}

absl::Status NotFinite(int64_t sample, const char* name, double value) {
  return absl::InvalidArgumentError(absl::StrCat("sample ", sample, ": ", name, " is ", value));
}

// Adds a sample whose first neighbour is `at`, which may be far outside the scene.
void AddNeighbours(Placement at, Blend blend, Shape reticle, Shape scene, PlacedSamples& placed) {
  blend.first = static_cast<int32_t>(placed.placements.size());
  if (blend.neighbours() > 1 || !placed.blends.empty()) {
    // If this is the first sample between pixels, each earlier one gets a blend of itself alone.
    for (int32_t i = placed.blends.empty() ? 0 : blend.first; i < blend.first; ++i)
      placed.blends.push_back({i});
    placed.blends.push_back(blend);
  }
  for (int up = 0; up < blend.down(); ++up) {
    for (int right = 0; right < blend.across(); ++right) {
      placed.placements.push_back({at.reticle,
                                   std::clamp(at.top - up, -reticle.height, scene.height),
                                   std::clamp(at.left + right, -reticle.width, scene.width)});
    }
  }
}

}  // namespace

absl::StatusOr<PlacedSamples> PlaceSamples(const SampleList& samples, const SetOutline& outline,
                                           Shape scene, Edge edge, const Limits& limits) {
  const SetShape set = outline.shape;
  if (std::holds_alternative<std::monostate>(samples.masks)) {
    return absl::InvalidArgumentError("the samples have no range, indices or angles");
  }
  const auto* range = std::get_if<Range>(&samples.masks);
  const auto* indices = std::get_if<Indices>(&samples.masks);
  const auto* angles = std::get_if<Angles>(&samples.masks);
  const int64_t count = samples.count();
  RETICLE_RETURN_IF_ERROR(CheckSampleCount(count, limits));
  RETICLE_RETURN_IF_ERROR(CheckOneEach("dx", samples.dx.size(), count, "samples"));
  RETICLE_RETURN_IF_ERROR(CheckOneEach("dy", samples.dy.size(), count, "samples"));

  // Each reticle of a sparse set has a box of its own to keep inside the scene.
  const bool checks_each = edge == Edge::kError && outline.is_sparse;
  PlacedSamples placed;
  placed.placements.reserve(count);
  placed.degrees.reserve(angles != nullptr ? count : 0);
  int32_t next = range != nullptr ? range->first : 0;
  Placement last;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t index = range != nullptr ? next : indices != nullptr ? indices->values[i] : 0;
    if (angles != nullptr && !std::isfinite(angles->degrees[i])) {
      return NotFinite(i, "the angle", angles->degrees[i]);
    }
    if (angles == nullptr && (index < 0 || index >= set.count)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "sample ", i, ": there is no reticle ", index, "; the set has ",
          set.count > 0 ? absl::StrCat("0 to ", set.count - 1) : "none, and takes only angles"));
    }
    next = index + 1 == set.count ? 0 : index + 1;

    // Samples often share an offset, as in a spin scan. If it is whole, it is placed only once.
    const bool same_offset = i > 0 && (samples.dx.empty() || samples.dx[i] == samples.dx[i - 1]) &&
                             (samples.dy.empty() || samples.dy[i] == samples.dy[i - 1]);
    if (same_offset && placed.blends.empty() && angles == nullptr && !checks_each) {
      placed.placements.push_back({index, last.top, last.left});
      continue;
    }

    const SubpixelOffset offset{samples.dx.empty() ? 0 : samples.dx[i],
                                samples.dy.empty() ? 0 : samples.dy[i]};
    if (!std::isfinite(offset.dx)) return NotFinite(i, "dx", offset.dx);
    if (!std::isfinite(offset.dy)) return NotFinite(i, "dy", offset.dy);
    const auto [x, s] = SplitOffset(offset.dx);
    const auto [y, t] = SplitOffset(offset.dy);
    const Placement at{index, CentredAt(scene.height, set.reticle.height) - y,
                       CentredAt(scene.width, set.reticle.width) + x};
    const Blend blend{.s = s, .t = t};
    const Rect box = outline.BoxOf(index);
    if (edge == Edge::kError && box.pixels() > 0 &&
        !Contains(scene,
                  Swept(box, {at.top + 1 - blend.down(), at.left, blend.down(), blend.across()}))) {
      return LeavesScene(i, offset, outline, index, scene);
    }
    if (blend.neighbours() > 1 && placed.blends.empty()) {
      // The lists get all the room that they can need, since growing could leave them twice that.
      const size_t most = placed.placements.size() + kMostNeighbours * (count - i);
      placed.placements.reserve(most);
      placed.degrees.reserve(angles != nullptr ? most : 0);
      placed.blends.reserve(count);
    }
    AddNeighbours(at, blend, set.reticle, scene, placed);
    last = placed.placements.back();
    if (angles != nullptr) placed.degrees.resize(placed.placements.size(), angles->degrees[i]);
    // The rest of a centred spin scan cannot be wrong.
    if (range != nullptr && samples.dx.empty() && samples.dy.empty() && !checks_each) {
      placed.placements.resize(count);
      for (Placement& later : std::span(placed.placements).subspan(1)) {
        later = {next, last.top, last.left};
        next = next + 1 == set.count ? 0 : next + 1;
      }
      break;
    }
  }
  return placed;
}

void GroupByOffset(PlacedSamples& placed) {
  if (placed.blends.empty()) return;
  const std::vector<Placement> by_sample = placed.placements;
  const auto offset_of = [&](const Blend& blend) {
    return std::tuple(by_sample[blend.first].top, by_sample[blend.first].left, blend.s, blend.t);
  };
  for (auto first = placed.blends.begin(); first != placed.blends.end();) {
    const auto end = std::find_if(first, placed.blends.end(), [&](const Blend& blend) {
      return offset_of(blend) != offset_of(*first);
    });
    const auto samples = static_cast<int32_t>(end - first);
    for (int32_t place = first->first; first != end; ++first, ++place) {
      for (int i = 0; i < first->neighbours(); ++i) {
        placed.placements[place + i * samples] = by_sample[first->first + i];
      }
      *first = {place, samples, first->s, first->t};
    }
  }
}

size_t CountAtFirstAngle(std::span<const double> degrees) {
  size_t count = 1;
  while (count < kMostNeighbours && count < degrees.size() && degrees[count] == degrees[0]) ++count;
  return count;
}

std::vector<Rect> WindowsOf(std::span<const Placement> placements, const SetOutline& set,
                            int64_t window_cost) {
  // Past this many, each reticle gets one window, which bounds the list by the placements.
  constexpr size_t kMostTileWindows = 1 << 16;
  const Shape reticle = set.shape.reticle;
  std::vector<Rect> windows;
  for (const Placement& at : placements) {
    const auto add = [&](Rect part) {
      const Rect window{at.top + part.top, at.left + part.left, part.height, part.width};
      if (part.pixels() > 0 && (windows.empty() || windows.back() != window))
        windows.push_back(window);
    };
    if (set.index == nullptr) {
      add({0, 0, reticle.height, reticle.width});
      continue;
    }
    const SparseReticle& open = set.index->reticles[at.reticle];
    if (open.box.pixels() <= open.tile_pixels + open.tiles * window_cost ||
        windows.size() + open.tiles > kMostTileWindows) {
      add(open.box);
      continue;
    }
    for (const SparseTile& tile : set.index->TilesOf(at.reticle)) {
      const Rect whole = TileRect(reticle, tile.tile);
      add({whole.top + tile.top, whole.left + tile.left, tile.height, tile.width});
    }
  }
  return windows;
}

}  // namespace reticle
