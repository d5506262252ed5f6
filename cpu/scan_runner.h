// Runs scans of stored reticles on the CPU's threads, each part by the kernel that suits it.
#ifndef RETICLE_CPU_SCAN_RUNNER_H_
#define RETICLE_CPU_SCAN_RUNNER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "core/backend.h"
#include "util/thread_pool.h"

namespace reticle::cpu {

// Only one thread may call a runner at a time.
class ScanRunner {
 public:
  explicit ScanRunner(ThreadPool& pool) : pool_(pool) {}

  // Scans at exact angles, or of sparse sets, are skipped: other runners take those.
  void Run(std::span<const Scan> scans);

 private:
  // One block of tiles, for some consecutive samples.
  struct Task {
    const Scan* scan;
    int64_t first_sample;
    int64_t samples;
    int32_t block;
    // Where in sums_ the samples' first blocks go. Each further block follows the one before.
    int64_t first_sum;
    int64_t first_tile_sum;  // The task's room in tile_sums_, for samples that keep no sums.
  };

  void Divide(std::span<const Scan> scans);
  void Compute(const Task& task);
  void Finish(const Task& task);

  ThreadPool& pool_;
  std::vector<Task> tasks_;
  std::vector<double> sums_;
  std::vector<double> tile_sums_;
};

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_SCAN_RUNNER_H_
