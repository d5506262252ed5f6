// The CPU's lanes, which give each part of a batch to the kernel or the runner that suits it.
#include "cpu/cpu_backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/numerics/missing.h"
#include "core/numerics/summation.h"
#include "core/planning/products.h"
#include "cpu/adjoint_runner.h"
#include "cpu/convert_pixels.h"
#include "cpu/draw_strip.h"
#include "cpu/product_runner.h"
#include "cpu/product_sums.h"
#include "cpu/row_sums.h"
#include "cpu/scan_runner.h"
#include "cpu/sparse_runner.h"
#include "cpu/templates.h"
#include "util/thread_pool.h"
#include "util/transpose.h"

namespace reticle::cpu {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kHugePageBytes = 2 << 20;
// A session's turn takes about half a millisecond.
constexpr int64_t kTurnWorkPerThread = 2 << 20;
// How many times as fast a stack is as the same frames sent one by one.
constexpr int64_t kStackSpeedup = 6;
// With smaller reticles, finding a sample's kept sums takes about as long as summing again.
constexpr int32_t kMinKeptTiles = 4;
// These costs are estimates for AVX-512, and float32 reticles from the last-level cache.
constexpr ProductCosts kProductCosts{.per_reticle = 2.5,
                                     .per_frame = 0.7,
                                     .per_pair = 0.25,
                                     .frame_block = kProductFrameStep / 2,
                                     .start = 50e3};
// A stack that must be copied is cut into pieces of this size, or of one frame, to bound the copy.
constexpr int64_t kCopiedStackBytes = 8 << 20;
// Threads share that copy in pieces which are still in the cache when their NaNs are cleared.
constexpr int64_t kTaskCopyBytes = 256 << 10;
// With fewer frames than this, a product is slower than scans.
constexpr int64_t kFewestProductFrames = kProductFrameStep / 2;
// No piece of a stack has more frames than this, which bounds the lists of frames and of tasks.
constexpr int64_t kMostStackFrames = 1 << 16;
// This bounds the sums of views that wait to be blended.
constexpr int64_t kMostViewSums = 1 << 20;
static_assert(kMostViewSums >= kMostViews * StackScan::kMostBlendedSamples);
// Summing this many samples in integers saves more time than making a frame row-major takes.
constexpr int64_t kSamplesToRepayRows = 16;
// This many strips under one layer take about as long as waking a helper.
constexpr int64_t kTaskStrips = 8;

// Copies the next pixels, which are of `type`, into a scene, or into a stack of such scenes.
void CopyPixels(RopeReader& reader, PixelType type, const DeviceScene& scene, std::byte* to,
                int64_t count) {
  const int64_t from_bytes = PixelBytes(type);
  const int64_t to_bytes = PixelBytes(scene.type);
  if (type == scene.type) {
    reader.CopyTo(to, count * to_bytes);
  } else {
    // A pixel may straddle two of the rope's pieces, so they are joined first.
    constexpr int64_t kJoinedPixels = 1024;
    alignas(kLineBytes) std::byte joined[kJoinedPixels * sizeof(double)];
    for (int64_t done = 0; done < count; done += kJoinedPixels) {
      const int64_t pixels = std::min(kJoinedPixels, count - done);
      reader.CopyTo(joined, pixels * from_bytes);
      ConvertPixels(joined, type, pixels, to + done * to_bytes, scene.type);
    }
  }
  if (SkipsNans(scene.missing, type)) ClearNans(std::span(to, count * to_bytes), scene.type);
}

void Apply(const Edit& edit) {
  const int64_t pixel_bytes = PixelBytes(edit.scene.type);
  const int64_t pitch = edit.scene.shape.width * pixel_bytes;
  RopeReader reader(*edit.pixels);
  for (const Rect& rect : edit.rects) {
    std::byte* corner = edit.scene.pixels + rect.top * pitch + rect.left * pixel_bytes;
    for (int32_t row = 0; row < rect.height; ++row) {
      CopyPixels(reader, edit.type.value_or(edit.scene.type), edit.scene, corner + row * pitch,
                 rect.width);
    }
  }
}

// Memory for a copy of some frames, which only grows.
class CopyRoom {
 public:
  std::byte* For(int64_t bytes) {
    bytes_.resize(std::max<int64_t>(std::ssize(bytes_), bytes + kLineBytes));
    return bytes_.data() + -reinterpret_cast<uintptr_t>(bytes_.data()) % kLineBytes;
  }

 private:
  std::vector<std::byte> bytes_;
};

// Whether column-major frames are quicker to copy as rows than to read as they are.
bool NeedsRows(const StackScan& stack) {
  const Scan& scan = stack.scan;
  if (scan.set.sparse || !stack.views.empty()) return true;
  // The kernel for columns knows only the held types, and has no integer arithmetic.
  if (HeldType(scan.scene.type) != scan.scene.type) return true;
  if (scan.IsExact() && std::ssize(scan.placements) >= kSamplesToRepayRows) return true;
  // Shorter reticles leave half the elements of the widest vectors empty.
  if (scan.set.shape.reticle.height <= 32) return true;
  // Each run of samples at one offset would arrange the frames again.
  std::span<const Placement> rest = scan.placements;
  for (int run = 0; run < 4; ++run) rest = rest.subspan(CountAtFirstOffset(rest));
  return !rest.empty();
}

class CpuLane final : public Lane {
 public:
  explicit CpuLane(ThreadPool& pool)
      : pool_(pool), angles_(pool), scans_(pool), products_(pool), sparse_(pool), adjoints_(pool) {}

  absl::Status Run(const Batch& batch) override {
    pool_.ForEach(std::ssize(batch.edits), [&](int64_t i) { Apply(batch.edits[i]); });
    for (const Drawing& drawing : batch.drawings) Draw(drawing);
    finder_.Divide(batch.scans);
    RunScans(finder_.others());
    products_.Run(finder_.products());
    finder_.Deliver();
    for (const StackScan& stack : batch.stacks) RunStack(stack);
    for (const BackProjection& projection : batch.back_projections) adjoints_.Run(projection);
    return absl::OkStatus();
  }

 private:
  void Draw(const Drawing& drawing) {
    pool_.ForEachRange(std::ssize(drawing.strips), kTaskStrips, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) DrawStrip(drawing, drawing.strips[i]);
    });
  }

  void RunScans(std::span<const Scan> scans) {
    for (const Scan& scan : scans) {
      if (scan.resampling != nullptr) angles_.Run(scan);
      if (scan.set.sparse) sparse_.Run(scan);
    }
    scans_.Run(scans);
  }

  // Frames are read where they lie, unless they came in pieces or in parts, are not aligned, may
  // have NaNs to skip, or are columns or of a type that only a product could read. The sparse
  // kernel reads any type, and skips NaNs by itself.
  void RunStack(const StackScan& stack) {
    const std::span<const Bytes> pieces = stack.pixels->pieces();
    const DeviceScene& scene = stack.scan.scene;
    const bool is_dense = !stack.scan.set.sparse;
    const bool are_columns = stack.order == PixelOrder::kColumnMajor;
    const bool needs_rows = are_columns && NeedsRows(stack);
    const bool needs_copy =
        pieces.size() != 1 || stack.is_partial ||
        (is_dense && SkipsNans(scene.missing, scene.type)) ||
        reinterpret_cast<uintptr_t>(pieces[0].data()) % PixelBytes(scene.type) != 0;
    const int64_t at_once = std::clamp<int64_t>(
        needs_copy || needs_rows ? kCopiedStackBytes / stack.frame_bytes() : stack.frames, 1,
        std::min(kMostStackFrames, stack.FramesToBlend(kMostViewSums)));
    if (stack.blends()) {
      const size_t sums =
          std::min(at_once, stack.frames) * stack.most_views * stack.scan.placements.size();
      view_sums_.resize(std::max(view_sums_.size(), sums));
    }
    for (int64_t first = 0; first < stack.frames; first += at_once) {
      const int64_t count = std::min(at_once, stack.frames - first);
      const bool are_scans = is_dense && count < kFewestProductFrames;
      StackScan piece = stack;
      DeviceScene& read = piece.scan.scene;
      if (are_scans || (needs_copy && SkipsNans(scene.missing, scene.type)))
        read.type = HeldType(scene.type);

      ByteRope rows;
      int64_t start = (stack.first_frame + first) * stack.sent_frame_bytes();
      const bool to_rows = needs_rows || (are_columns && are_scans);
      if (to_rows) {
        rows = ByteRope({CopyAsRows(pieces[0].data() + std::exchange(start, 0), scene, count)});
        piece.pixels = &rows;
        piece.order = PixelOrder::kRowMajor;
      }
      const std::byte* corner = piece.pixels->pieces()[0].data();
      RopeReader reader(*piece.pixels);
      reader.Skip(start);
      if (stack.is_partial) {
        corner = CopyRuns(reader, stack, read, count);
      } else if ((needs_copy && !to_rows) || read.type != scene.type) {
        const bool crops = piece.order == PixelOrder::kRowMajor && stack.views.empty();
        const int64_t top = crops ? CropRows(piece.scan) : 0;
        reader.Skip(top * scene.shape.width * PixelBytes(scene.type));
        corner = Copy(reader, scene, read, count);
      } else {
        corner += start;
      }
      frames_.resize(count);
      for (int64_t i = 0; i < count; ++i) frames_[i] = corner + i * piece.frame_bytes();
      Product product = stack_products_.Of(piece, first, frames_, view_sums_.data());
      product.order = piece.order;
      RunFrames(product);
      if (stack.blends()) {
        BlendViews(stack.views.subspan(first, count), stack.sample_offsets, view_sums_.data(),
                   stack.RadiancesOf(first), stack.pitch);
      }
    }
  }

  // Makes whole frames like `to` of the stack's next partial ones.
  const std::byte* CopyRuns(const RopeReader& reader, const StackScan& stack, const DeviceScene& to,
                            int64_t frames) {
    const int64_t to_bytes = PixelBytes(to.type);
    const int64_t frame_bytes = to.shape.pixels() * to_bytes;
    const int64_t sent_bytes = stack.sent_frame_bytes();
    std::byte* const copy = copy_.For(frames * frame_bytes);
    pool_.ForEachRange(
        frames, CeilDiv(kTaskCopyBytes, frame_bytes), [&](int64_t first, int64_t end) {
          RopeReader part = reader;
          part.Skip(first * sent_bytes);
          for (std::byte* frame = copy + first * frame_bytes; first < end;
               ++first, frame += frame_bytes) {
            std::memset(frame, 0, frame_bytes);
            for (const PixelRun& run : stack.runs)
              CopyPixels(part, stack.scan.scene.type, to, frame + run.first * to_bytes, run.count);
          }
        });
    return copy;
  }

  // Makes the scan one of only those rows of its scene that it reads, and returns the first.
  int32_t CropRows(Scan& scan) {
    if (scan.placements.empty()) return 0;
    int32_t& height = scan.scene.shape.height;
    const auto [highest, lowest] = std::ranges::minmax(scan.placements, {}, &Placement::top);
    const int32_t top = std::clamp(highest.top, 0, height - 1);
    height = std::clamp(lowest.top + scan.set.shape.reticle.height, top + 1, height) - top;
    cropped_.assign(scan.placements.begin(), scan.placements.end());
    for (Placement& at : cropped_) at.top -= top;
    scan.placements = cropped_;
    return top;
  }

  // Copies frames like `to`, which are each the first rows of one like `from`.
  const std::byte* Copy(const RopeReader& reader, const DeviceScene& from, const DeviceScene& to,
                        int64_t frames) {
    const int64_t each = to.shape.pixels();
    const int64_t from_bytes = PixelBytes(from.type);
    const int64_t to_bytes = PixelBytes(to.type);
    std::byte* const copy = copy_.For(frames * each * to_bytes);
    pool_.ForEachRange(frames * each, kTaskCopyBytes / to_bytes, [&](int64_t first, int64_t end) {
      RopeReader part = reader;
      for (int64_t count = 0, passed = 0; first < end; first += count) {
        const int64_t place = first / each * from.shape.pixels() + first % each;
        count = std::min(end - first, each - first % each);
        part.Skip((place - std::exchange(passed, place + count)) * from_bytes);
        CopyPixels(part, from.type, to, copy + first * to_bytes, count);
      }
    });
    return copy;
  }

  // Also clears the NaNs to skip, unless the pixels have yet to be converted, which does that.
  Bytes CopyAsRows(const std::byte* columns, const DeviceScene& scene, int64_t frames) {
    const int64_t height = scene.shape.height;
    const int64_t width = scene.shape.width;
    const int pixel_bytes = PixelBytes(scene.type);
    const int64_t frame_bytes = scene.shape.pixels() * pixel_bytes;
    std::byte* const copy = rows_.For(frames * frame_bytes);
    const int64_t step = CeilDiv(kTaskCopyBytes, frame_bytes);
    const bool clears = SkipsNans(scene.missing, scene.type) && HeldType(scene.type) == scene.type;
    pool_.ForEachRange(frames, step, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        const std::span to(copy + i * frame_bytes, frame_bytes);
        Transpose({columns + i * frame_bytes, width, height, height * pixel_bytes, pixel_bytes},
                  to.data(), width * pixel_bytes);
        if (clears) ClearNans(to, scene.type);
      }
    });
    return {copy, static_cast<size_t>(frames * frame_bytes)};
  }

  // A product has one offset, so the samples are cut wherever theirs changes.
  void RunFrames(const Product& all) {
    const int64_t frames = std::ssize(all.frames);
    if (all.scan.set.sparse) return sparse_.Run(all);
    if (frames < kFewestProductFrames || all.scan.part) {
      for (int64_t frame = 0; frame < frames; ++frame) {
        Scan scan = stack_products_.ScanOf(all, frame);
        if (scan.part) scan.part->carry += frame;
        RunScans({&scan, 1});
      }
      return;
    }
    runs_.clear();
    for (size_t first = 0, count = 0; first < all.scan.placements.size(); first += count) {
      count = CountAtFirstOffset(all.scan.placements.subspan(first));
      runs_.push_back(all.Part(0, frames, first, count));
    }
    products_.Run(runs_);
  }

  ThreadPool& pool_;
  AngleScanner angles_;
  ScanRunner scans_;
  ProductRunner products_;
  SparseRunner sparse_;
  AdjointRunner adjoints_;
  StackProducts stack_products_;
  std::vector<double> view_sums_;
  ProductFinder finder_{kProductCosts};

  // These are kept between calls only to save allocations.
  std::vector<const std::byte*> frames_;
  std::vector<Placement> cropped_;
  std::vector<Product> runs_;
  CopyRoom rows_;
  CopyRoom copy_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads)
      : info_{.name = "cpu",
              .device = absl::StrCat(InstructionSet(), ", ", threads,
                                     threads == 1 ? " thread" : " threads"),
              // The second lane computes while the first hands its answers over.
              .lanes = std::min(threads, 2),
              .turn_work = threads * kTurnWorkPerThread,
              .batch_work = threads * kTurnWorkPerThread * 2,
              .shares_host_memory = true,
              .stack_speedup = kStackSpeedup,
              .min_kept_tiles = kMinKeptTiles,
              .stacks_skip_zero_tiles = true,
              .splits_samples = true},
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

  absl::Status Read(const std::byte* source, std::span<std::byte> destination) override {
    std::copy_n(source, destination.size(), destination.begin());
    return absl::OkStatus();
  }

  absl::Status Render(const Resampling& resampling, int32_t count, int64_t first_row, int64_t rows,
                      float* set) override {
    RenderRows(pool_, resampling, count, first_row, rows, set);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override {
    return std::make_unique<CpuLane>(pool_);
  }

 private:
  const BackendInfo info_;
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Backend> NewBackend(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace reticle::cpu
