#include "cpu/sparse_runner.h"

#include <algorithm>
#include <vector>

#include "cpu/sparse_sums.h"

namespace reticle::cpu {

void SparseRunner::Run(Scan scan) {
  scan.scene.missing = Missing::kNan;  // A scan takes its scene as it is.
  const std::byte* const frame = scan.scene.pixels;
  Run(Product{scan, {&frame, 1}});
}

void SparseRunner::Run(const Product& product) {
  const SparseIndex& index = *product.scan.set.sparse.index;
  const std::span<const Placement> placements = product.scan.placements;
  const int64_t frames = std::ssize(product.frames);
  const int64_t groups = CeilDiv(frames, kSparseFrames);
  int64_t entries = 0;
  for (const Placement& at : placements) entries += index.reticles[at.reticle].entries;
  // An entry of a group of frames takes about as long as this many multiplications of a scan.
  constexpr int64_t kEntryWork = 16;
  const int64_t task_entries = pool_.WorkPerTask(entries * groups * kEntryWork) / kEntryWork;

  // A task is a plan and a group of frames. Only enough plans are made at once to share out.
  std::vector<SparsePlan> plans;
  std::vector<Product> parts;
  for (int64_t next = 0; next < std::ssize(placements);) {
    plans.clear();
    parts.clear();
    while (next < std::ssize(placements) && std::ssize(plans) < 4 * pool_.threads()) {
      plans.push_back(planner_.Plan(index, product.scan.set.shape.reticle, placements.subspan(next),
                                    task_entries));
      parts.push_back(product.Part(0, frames, next, std::ssize(plans.back().samples)));
      next += std::ssize(plans.back().samples);
    }
    pool_.ForEach(groups * std::ssize(plans), [&](int64_t task) {
      const int64_t plan = task % std::ssize(plans);
      const int64_t first = task / std::ssize(plans) * kSparseFrames;
      SumSparse(parts[plan].Part(first, kSparseFrames, 0, INT32_MAX), plans[plan]);
    });
  }
}

}  // namespace reticle::cpu
