// Runs back projections on the CPU's threads.
#ifndef RETICLE_CPU_ADJOINT_RUNNER_H_
#define RETICLE_CPU_ADJOINT_RUNNER_H_

#include <vector>

#include "core/planning/bins.h"
#include "cpu/adjoint_sums.h"
#include "util/thread_pool.h"

namespace reticle::cpu {

// Only one thread may call a runner at a time.
class AdjointRunner {
 public:
  explicit AdjointRunner(ThreadPool& pool) : pool_(pool) {}

  void Run(const BackProjection& projection);

 private:
  void RunPlan(const BackProjection& projection, const BinPlan& plan);

  ThreadPool& pool_;
  BinPlanner planner_;
  std::vector<AdjointTask> tasks_;
};

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_ADJOINT_RUNNER_H_
