#include "cpu/adjoint_runner.h"

#include <algorithm>

namespace reticle::cpu {
namespace {

// A larger task shares its gathering of the weights among more pixels, and a smaller one leaves a
// small image enough tasks for the threads.
constexpr int64_t kLeastTaskPixels = 256;
constexpr int64_t kMostTaskPixels = 16 << 10;

}  // namespace

void AdjointRunner::Run(const BackProjection& projection) {
  const int64_t pixels = projection.region.pixels();
  if (!projection.adds) {
    pool_.ForEachRange(projection.weights.rows, CeilDiv(kMinTaskProducts, pixels),
                       [&](int64_t row, int64_t end) {
                         for (; row < end; ++row)
                           std::fill_n(projection.images + row * projection.pitch, pixels, 0.0);
                       });
  }
  const auto run = [&](const BinPlan& plan) {
    RunPlan(projection, plan);
    return absl::OkStatus();
  };
  planner_.ForEachPlan(projection, run).IgnoreError();
}

void AdjointRunner::RunPlan(const BackProjection& projection, const BinPlan& plan) {
  const int64_t rows = projection.weights.rows;
  const int64_t pixels = plan.largest.pixels() * std::ssize(plan.bins);
  const int64_t work =
      plan.largest.pixels() * std::ssize(plan.uses) * rows *
      (projection.resampling != nullptr ? CostPerPixel(*projection.resampling) : 1);
  const int64_t shares = CeilDiv(work, pool_.WorkPerTask(work));
  // A sparse set's task reads all the entries of its bin, and so takes the whole of that.
  const int64_t task_pixels =
      projection.set.sparse ? kTilePixels
                            : std::clamp(pixels * CeilDiv(rows, AdjointTask::kMostRows) / shares,
                                         kLeastTaskPixels, kMostTaskPixels);
  tasks_.clear();
  for (int64_t row = 0; row < rows; row += AdjointTask::kMostRows) {
    const auto count = static_cast<int32_t>(std::min<int64_t>(AdjointTask::kMostRows, rows - row));
    for (const Bin& bin : plan.bins) {
      ForEachBlock(bin.rect, task_pixels,
                   [&](Rect rect) { tasks_.push_back({&bin, rect, row, count}); });
    }
  }
  pool_.ForEachRange(std::ssize(tasks_), std::max<int64_t>(std::ssize(tasks_) / shares, 1),
                     [&](int64_t first, int64_t end) {
                       AddTerms(projection, plan, std::span(tasks_).subspan(first, end - first));
                     });
}

}  // namespace reticle::cpu
