// Cuts products into tasks, runs those on the pool, and adds up the sums of their blocks of tiles.
#include "cpu/product_runner.h"

#include <algorithm>

#include "core/numerics/summation.h"
#include "cpu/integer_sums.h"
#include "cpu/product_sums.h"
#include "cpu/row_sums.h"
#include "util/float_environment.h"

namespace reticle::cpu {
namespace {

// With fewer frames than this in a task, widening its reticles takes a large share of its time.
constexpr int64_t kFewestTaskFrames = 24;

int64_t PairsIn(const Product& product) {
  return std::ssize(product.frames) * std::ssize(product.scan.placements);
}

bool InIntegers(const Product& product) {
  return product.order == PixelOrder::kRowMajor && product.scan.IsExact();
}

// The size of the fewest equal parts of `count` that have at most `most`, in multiples of `step`.
int64_t EvenPart(int64_t count, int64_t most, int64_t step) {
  return RoundUp(CeilDiv(count, CeilDiv(count, std::max(most / step * step, step))), step);
}

}  // namespace

void ProductRunner::Run(std::span<const Product> products) {
  if (products.empty()) return;
  int64_t work = 0;
  for (const Product& product : products) {
    work += PairsIn(product) * product.scan.set.shape.reticle.pixels();
  }
  tasks_.clear();
  sums_needed_ = 0;
  for (const Product& product : products) Divide(product, pool_.WorkPerTask(work));
  sums_.resize(sums_needed_);
  pool_.ForEach(std::ssize(tasks_), [&](int64_t i) { Compute(tasks_[i]); });
  const StandardFloatEnvironment environment;
  for (const Task& task : tasks_) {
    // Frames and samples whose tiles are one block have their radiances already, and no such task.
    if (task.block == 1) Finish(task);
  }
}

void ProductRunner::Divide(const Product& product, int64_t task_work) {
  const int64_t frames = std::ssize(product.frames);
  const int64_t samples = std::ssize(product.scan.placements);
  const Shape reticle = product.scan.set.shape.reticle;
  const int32_t blocks = BlockCount(reticle);
  const int64_t pairs = CeilDiv(task_work * blocks, reticle.pixels());
  // A product is cut so that every thread has tasks, and each task's widened reticles stay in the
  // cache and fit the kernel's scratch memory.
  // The integer kernel's chunk of a reticle is half a widened tile.
  const int64_t cached = InIntegers(product)
                             ? std::min<int64_t>(2 * TilesInCache(), kIntegerSamples)
                             : std::min<int64_t>(TilesInCache(), kProductSamples);
  const int64_t most_samples = std::min(cached, pairs / std::min(frames, kFewestTaskFrames));
  const int64_t task_samples = EvenPart(samples, most_samples, kProductSampleStep);
  const int64_t wanted = CeilDiv(pairs, std::min(samples, task_samples)) + kProductFrameStep - 1;
  const int64_t task_frames =
      EvenPart(frames, std::min<int64_t>(kProductFrames, wanted), kProductFrameStep);
  for (int64_t frame = 0; frame < frames; frame += task_frames) {
    for (int64_t sample = 0; sample < samples; sample += task_samples) {
      const Product part = product.Part(frame, task_frames, sample, task_samples);
      for (int32_t block = 0; block < blocks; ++block)
        tasks_.push_back({part, block, sums_needed_});
      if (blocks > 1) sums_needed_ += PairsIn(part) * blocks;
    }
  }
}

void ProductRunner::Compute(const Task& task) {
  Product part = task.part;
  if (BlockCount(part.scan.set.shape.reticle) > 1) {
    part.pitch = std::ssize(part.scan.placements);
    part.scan.radiances =
        std::span(sums_).subspan(task.first_sum + task.block * PairsIn(part), part.pitch);
  }
  if (InIntegers(part)) return SumIntegerBlock(part, task.block);
  (part.order == PixelOrder::kRowMajor ? SumProductBlock : SumColumnBlock)(part, task.block);
}

void ProductRunner::Finish(const Task& task) {
  const Product& part = task.part;
  const double* next = &sums_[task.first_sum];
  for (int64_t frame = 0; frame < std::ssize(part.frames); ++frame) {
    for (double& radiance : part.ScanOf(frame).radiances) {
      radiance = Deal(next++, BlockCount(part.scan.set.shape.reticle), PairsIn(part));
    }
  }
}

}  // namespace reticle::cpu
