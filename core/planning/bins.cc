#include "core/planning/bins.h"

#include <algorithm>
#include <numeric>

#include "core/numerics/adjoint.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// A kernel takes every use over the whole of its bin. Bins of half a reticle's side so waste about
// half of their work, and one bin wastes no more if the terms hardly move.
int32_t BinSide(int32_t reached, int32_t reticle, int32_t least) {
  if (reached <= reticle + reticle / 2) return reached;
  return std::min(reached, std::max(least, (reticle + 1) / 2));
}

// The box around all that the terms reach in the region.
Rect ReachOf(std::span<const Term> terms, const SetOutline& set, Rect region) {
  Rect reach;
  Rect last;
  for (const Term& term : terms) {
    const Rect window = Under(term.at, set.BoxOf(term.at.reticle));
    if (window != last) reach = BoxAround(reach, Intersection(window, region));
    last = window;
  }
  return reach;
}

// Extends a rectangle up and left to a corner of the tiles of a reticle placed `at`. With a grid
// from there, each tile of such a reticle is in one bin.
Rect FromTileCorner(Rect rect, Placement at) {
  const int32_t up = (rect.top - at.top) & (kTileRows - 1);
  const int32_t left = (rect.left - at.left) & (kTileColumns - 1);
  return {rect.top - up, rect.left - left, rect.height + up, rect.width + left};
}

// Calls `visit` with each use that reaches `box`, and the part of that which it reaches, until it
// returns false.
template <typename Visit>
bool ForEachUse(const BackProjection& projection, Range terms, Rect box, const Visit& visit) {
  const SetOutline set = projection.outline();
  for (int32_t term = terms.first; term < terms.first + terms.count; ++term) {
    const Placement at = projection.terms[term].at;
    const Rect reached = Intersection(Under(at, set.BoxOf(at.reticle)), box);
    if (reached.height == 0) continue;
    if (!set.is_sparse) {
      if (!visit({at.top, at.left, static_cast<uint32_t>(at.reticle), term}, reached)) return false;
      continue;
    }
    uint32_t source = set.index->reticles[at.reticle].first_tile;
    for (const SparseTile& open : set.index->TilesOf(at.reticle)) {
      const Rect tile = Under(at, TileRect(set.shape.reticle, open.tile));
      const Rect part =
          Intersection({tile.top + open.top, tile.left + open.left, open.height, open.width}, box);
      if (part.height > 0 && !visit({tile.top, tile.left, source, term}, part)) return false;
      ++source;
    }
  }
  return true;
}

}  // namespace

absl::Status BinPlanner::Cut(const BackProjection& projection, Range terms, Rect region, Run run) {
  if (Fill(projection, terms, region)) return plan_.bins.empty() ? absl::OkStatus() : run(plan_);
  if (terms.count > kChainTerms) {
    const auto half = static_cast<int32_t>(RoundUp(terms.count / 2, kChainTerms));
    RETICLE_RETURN_IF_ERROR(Cut(projection, {terms.first, half}, region, run));
    return Cut(projection, {terms.first + half, terms.count - half}, region, run);
  }
  for (const Rect half : Halves(region)) RETICLE_RETURN_IF_ERROR(Cut(projection, terms, half, run));
  return absl::OkStatus();
}

bool BinPlanner::Fill(const BackProjection& projection, Range terms, Rect region) {
  plan_.bins.clear();
  plan_.starts.assign(1, 0);
  const SetOutline set = projection.outline();
  const Rect reach = ReachOf(projection.terms.subspan(terms.first, terms.count), set, region);
  if (reach.pixels() == 0) return true;
  const Rect box = set.is_sparse ? FromTileCorner(reach, projection.terms[terms.first].at) : reach;
  const Shape reticle = set.shape.reticle;
  const Shape bin = plan_.largest =
      set.is_sparse ? Shape{std::min(kTileRows, box.height), std::min(kTileColumns, box.width)}
                    : Shape{BinSide(box.height, reticle.height, BinPlan::kLeastBin.height),
                            BinSide(box.width, reticle.width, BinPlan::kLeastBin.width)};
  const auto across = static_cast<int32_t>(CeilDiv(box.width, bin.width));
  const auto squares = static_cast<int32_t>(across * CeilDiv(box.height, bin.height));

  if (squares == 1 && !set.is_sparse) {  // The usual case needs no sorting.
    static_assert(BackProjection::kMostOneRowTerms <= BinPlan::kMostUses);
    plan_.uses.resize(terms.count);
    uint32_t count = 0;
    ForEachUse(projection, terms, box, [&](TermUse use, Rect /*part*/) {
      plan_.uses[count++] = use;
      return true;
    });
    plan_.uses.resize(count);
    ListChains(box, 0, count);
    return true;
  }

  // This is a counting sort, which keeps each bin's uses in the order of their terms.
  const auto for_each_square = [&](Rect part, const auto& visit) {
    const int32_t top = part.top - box.top;
    const int32_t left = part.left - box.left;
    for (int32_t row = top / bin.height; row * bin.height < top + part.height; ++row) {
      for (int32_t column = left / bin.width; column * bin.width < left + part.width; ++column)
        visit(row * across + column);
    }
  };
  places_.assign(squares + 1, 0);
  int64_t uses = 0;
  const auto count = [&](TermUse /*use*/, Rect part) {
    for_each_square(part, [&](int32_t square) {
      ++places_[square + 1];
      ++uses;
    });
    return uses <= BinPlan::kMostUses;
  };
  if (!ForEachUse(projection, terms, reach, count)) return false;
  std::partial_sum(places_.begin(), places_.end(), places_.begin());
  plan_.uses.resize(uses);
  ForEachUse(projection, terms, reach, [&](TermUse use, Rect part) {
    for_each_square(part, [&](int32_t square) { plan_.uses[places_[square]++] = use; });
    return true;
  });
  for (int32_t square = 0; square < squares; ++square) {
    const Rect rect{box.top + square / across * bin.height, box.left + square % across * bin.width,
                    bin.height, bin.width};
    ListChains(Intersection(rect, reach), plan_.starts.back(), places_[square]);
  }
  return true;
}

void BinPlanner::ListChains(Rect rect, uint32_t first_use, uint32_t end_use) {
  Bin bin{rect, static_cast<uint32_t>(plan_.starts.size() - 1), 0};
  const auto end = plan_.uses.begin() + end_use;
  for (auto use = plan_.uses.begin() + first_use; use != end; ++bin.chains) {
    use =
        std::ranges::lower_bound(use, end, RoundUp(use->term + 1, kChainTerms), {}, &TermUse::term);
    plan_.starts.push_back(static_cast<uint32_t>(use - plan_.uses.begin()));
  }
  if (bin.chains > 0) plan_.bins.push_back(bin);
}

}  // namespace reticle
