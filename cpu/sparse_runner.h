// Runs scans and stacks of sparse sets on the CPU's threads.
#ifndef RETICLE_CPU_SPARSE_RUNNER_H_
#define RETICLE_CPU_SPARSE_RUNNER_H_

#include "core/planning/products.h"
#include "core/planning/sparse_plan.h"
#include "util/thread_pool.h"

namespace reticle::cpu {

// Only one thread may call a runner at a time.
class SparseRunner {
 public:
  explicit SparseRunner(ThreadPool& pool) : pool_(pool) {}

  void Run(Scan scan);
  // The samples may be at any offsets.
  void Run(const Product& product);

 private:
  ThreadPool& pool_;
  SparsePlanner planner_;
};

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_SPARSE_RUNNER_H_
