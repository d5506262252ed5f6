// Runs products on the CPU's threads.
#ifndef RETICLE_CPU_PRODUCT_RUNNER_H_
#define RETICLE_CPU_PRODUCT_RUNNER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "core/planning/products.h"
#include "util/thread_pool.h"

namespace reticle::cpu {

// Only one thread may call a runner at a time.
class ProductRunner {
 public:
  explicit ProductRunner(ThreadPool& pool) : pool_(pool) {}

  void Run(std::span<const Product> products);

 private:
  // One block of tiles, for some of a product's frames and samples.
  struct Task {
    Product part;
    int32_t block;
    // Where the first block's sums go in sums_, if there are several. The other blocks' follow.
    int64_t first_sum;
  };

  void Divide(const Product& product, int64_t task_work);
  void Compute(const Task& task);
  void Finish(const Task& task);

  ThreadPool& pool_;
  std::vector<Task> tasks_;
  std::vector<double> sums_;
  int64_t sums_needed_ = 0;
};

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_PRODUCT_RUNNER_H_
