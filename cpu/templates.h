// The CPU back end's work on templates, divided among threads.
#ifndef RETICLE_CPU_TEMPLATES_H_
#define RETICLE_CPU_TEMPLATES_H_

#include <cstdint>
#include <vector>

#include "core/backend.h"
#include "util/thread_pool.h"

namespace reticle::cpu {

// Does the work of Backend::Render.
void RenderRows(ThreadPool& pool, const Resampling& resampling, int32_t count, int64_t first_row,
                int64_t rows, float* set);

// Runs scans at exact angles, for one thread at a time. Even one sample is spread over the pool,
// and no more of a reticle than a tile is ever stored.
class AngleScanner {
 public:
  explicit AngleScanner(ThreadPool& pool) : pool_(pool) {}

  void Run(const Scan& scan);

 private:
  void RunSlice(const Scan& scan);
  void RunPart(const Scan& scan, const SamplePart& part);
  // Sums `count` tiles from `first` of each of the scan's samples. `sums` has room for all the
  // tiles of one sample after another. A tile is made once for consecutive samples at the same
  // angle.
  void SumTiles(const Scan& scan, int32_t first, int32_t count, double* sums);
  // Makes some rows of one tile at the scan's only angle, in their place among `pixels`.
  void MakeRows(const Scan& scan, Rect tile, int32_t first_row, int32_t end_row, float* pixels);

  ThreadPool& pool_;
  std::vector<double> tile_sums_;
  std::vector<size_t> starts_;  // Where each run at one angle begins, and where the last ends.
};

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_TEMPLATES_H_
