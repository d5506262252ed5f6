#include "cpu/cpu_backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/float_environment.h"
#include "core/summation.h"
#include "cpu/block_sum.h"
#include "cpu/templates.h"
#include "cpu/thread_pool.h"

namespace reticle::cpu {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kHugePageBytes = 2 << 20;
// A session's turn takes about half a millisecond.
constexpr int64_t kTurnProductsPerThread = 2 << 20;

void Apply(const Edit& edit) {
  const int64_t pixel_bytes = PixelBytes(edit.scene.type);
  const int64_t pitch = edit.scene.shape.width * pixel_bytes;
  RopeReader reader(*edit.pixels);
  for (const Rect& rect : edit.rects) {
    std::byte* corner = edit.scene.pixels + rect.top * pitch + rect.left * pixel_bytes;
    for (int32_t row = 0; row < rect.height; ++row) {
      reader.CopyTo(corner + row * pitch, rect.width * pixel_bytes);
    }
  }
}

class CpuLane final : public Lane {
 public:
  CpuLane(ThreadPool& pool, int threads) : pool_(pool), threads_(threads), angles_(pool) {}

  absl::Status Run(const Batch& batch) override {
    pool_.ForEach(std::ssize(batch.edits), [&](int64_t i) { Apply(batch.edits[i]); });
    for (const Scan& scan : batch.scans) {
      if (scan.resampling != nullptr) angles_.Run(scan);
    }
    Divide(batch.scans);
    pool_.ForEach(std::ssize(tasks_), [&](int64_t i) { Compute(tasks_[i]); });
    const StandardFloatEnvironment environment;
    for (const Task& task : tasks_) {
      if (task.block == 0) Finish(task);
    }
    return absl::OkStatus();
  }

 private:
  // One block of some consecutive samples.
  struct Task {
    const Scan* scan;
    int64_t first_sample;
    int64_t samples;
    int32_t block;
    // Where in sums_ the samples' first blocks go. Each further block follows the one before.
    int64_t first_sum;
  };

  void Divide(std::span<const Scan> scans) {
    int64_t all_blocks = 0;
    for (const Scan& scan : scans) {
      if (scan.resampling != nullptr) continue;
      all_blocks += std::ssize(scan.placements) * BlockCount(scan.set.shape.reticle);
    }
    sums_.resize(all_blocks);
    const int64_t group = all_blocks >= kGroupSamples * threads_ ? kGroupSamples : 1;

    tasks_.clear();
    int64_t first_sum = 0;
    for (const Scan& scan : scans) {
      if (scan.resampling != nullptr) continue;
      const Shape reticle = scan.set.shape.reticle;
      const int64_t step = RoundUp(CeilDiv(kMinTaskProducts, reticle.pixels()), group);
      for (int64_t first = 0; first < std::ssize(scan.placements); first += step) {
        const int64_t samples = std::min(step, std::ssize(scan.placements) - first);
        for (int32_t block = 0; block < BlockCount(reticle); ++block) {
          tasks_.push_back({&scan, first, samples, block, first_sum});
        }
        first_sum += samples * BlockCount(reticle);
      }
    }
  }

  void Compute(const Task& task) {
    const Scan& scan = *task.scan;
    SumBlocks(scan.scene, scan.set, scan.placements.subspan(task.first_sample, task.samples),
              task.block,
              std::span(sums_).subspan(task.first_sum + task.block * task.samples, task.samples));
  }

  void Finish(const Task& task) {
    const int32_t blocks = BlockCount(task.scan->set.shape.reticle);
    for (int64_t i = 0; i < task.samples; ++i) {
      task.scan->radiances[task.first_sample + i] =
          SumOfBlocks(&sums_[task.first_sum + i], blocks, task.samples);
    }
  }

  ThreadPool& pool_;
  const int64_t threads_;
  AngleScanner angles_;
  std::vector<Task> tasks_;
  std::vector<double> sums_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads)
      : threads_(threads),
        info_{.name = "cpu",
              .device = absl::StrCat(InstructionSet(), ", ", threads,
                                     threads == 1 ? " thread" : " threads"),
              // The second lane computes while the first hands its answers over.
              .lanes = std::min(threads, 2),
              .turn_products = threads * kTurnProductsPerThread,
              .batch_products = threads * kTurnProductsPerThread * 2,
              .shares_host_memory = true},
        pool_(threads - 1) {}

  const BackendInfo& info() const override { return info_; }
  std::optional<int64_t> FreeBytes() const override { return std::nullopt; }
  int64_t Footprint(int64_t bytes) const override { return RoundUp(bytes, kLineBytes); }

  absl::StatusOr<DeviceMemory> Allocate(int64_t bytes) override {
    const bool huge = bytes >= kHugePageBytes;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? kHugePageBytes : kLineBytes, bytes) != 0) {
      return absl::ResourceExhaustedError(absl::StrCat("the host has no ", bytes, " bytes free"));
    }
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
    return DeviceMemory(static_cast<std::byte*>(memory), std::free);
  }

  absl::Status Zero(std::byte* destination, int64_t bytes) override {
    std::memset(destination, 0, bytes);
    return absl::OkStatus();
  }

  absl::Status Write(std::byte* destination, Bytes source) override {
    std::ranges::copy(source, destination);
    return absl::OkStatus();
  }

  absl::Status Render(const Resampling& resampling, int32_t count, int64_t first_row, int64_t rows,
                      float* set) override {
    RenderRows(pool_, resampling, count, first_row, rows, set);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override {
    return std::make_unique<CpuLane>(pool_, threads_);
  }

 private:
  const int threads_;
  const BackendInfo info_;
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Backend> NewBackend(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace reticle::cpu
