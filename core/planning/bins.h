// Sorts the terms of an adjoint by the parts of the images that they reach. Each pixel can then be
// summed by one thread, in order, and a small reticle costs little more than its area.
#ifndef RETICLE_CORE_PLANNING_BINS_H_
#define RETICLE_CORE_PLANNING_BINS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/backend.h"
#include "core/planning/bin_tables.h"

namespace reticle {

struct BinPlan {
  static constexpr int64_t kMostUses = 1 << 17;
  // A dense set's bin has at least this shape, unless the terms reach less.
  static constexpr Shape kLeastBin = {16, 32};

  Shape largest;          // No bin is higher, or wider.
  std::vector<Bin> bins;  // They do not overlap, and each has a use.
  // Where each bin's chains start among the uses, and where the last ends.
  std::vector<uint32_t> starts;
  std::vector<TermUse> uses;

  std::span<const TermUse> UsesOf(const Bin& bin, uint32_t chain) const {
    const uint32_t* start = &starts[bin.first_chain + chain];
    return std::span(uses).subspan(start[0], start[1] - start[0]);
  }
};

// For one thread at a time. It keeps its memory between calls.
class BinPlanner {
 public:
  using Run = absl::FunctionRef<absl::Status(const BinPlan&)>;

  // Calls `run` with as many plans as it takes for each to have at most kMostUses, and none if no
  // term reaches the region. They must run in order.
  absl::Status ForEachPlan(const BackProjection& projection, Run run) {
    return Cut(projection, {0, static_cast<int32_t>(projection.terms.size())}, projection.region,
               run);
  }

 private:
  absl::Status Cut(const BackProjection& projection, Range terms, Rect region, Run run);
  // Returns false if there would be too many uses.
  bool Fill(const BackProjection& projection, Range terms, Rect region);
  void ListChains(Rect rect, uint32_t first_use, uint32_t end_use);

  BinPlan plan_;
  std::vector<uint32_t> places_;  // For each square of the grid, where its next use goes.
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_BINS_H_
