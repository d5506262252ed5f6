// Takes a batch through a CUDA stream, and gives each part of it to the runner that suits it.
#include "gpu/cuda_lane.h"

#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/planning/products.h"
#include "gpu/adjoint_runner.h"
#include "gpu/cuda_handles.h"
#include "gpu/frame_feed.h"
#include "gpu/kernels/kernels.h"
#include "gpu/scan_runner.h"
#include "gpu/sparse_runner.h"
#include "gpu/view_blender.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

static_assert(FrameFeed::kStagingBytes <= ScanRunner::kMaxPixelBytes);
static_assert(FrameFeed::kMostFrames * sizeof(std::byte*) <= ScanPlan::kMaxTableBytes);
static_assert(kMaxStackRuns * sizeof(ScatterLaunch::Run) <= ScanPlan::kMaxTableBytes);
static_assert(FrameFeed::kMostFrames * sizeof(FrameViews) +
                  StackScan::kMostBlendedSamples * sizeof(SubpixelOffset) <=
              ScanPlan::kMaxTableBytes);
static_assert(ViewBlender::kMostSums <= ScanPlan::kMaxTileSums,
              "Blended radiances pass through the memory of scans' tile sums.");
static_assert(kMaxProductTableBytes <= ScanPlan::kMaxTableBytes);
static_assert(ProductRunner::kResultBytes <= ScanPlan::kMaxTileSums * sizeof(double),
              "Products' radiances wait in the memory of scans' tile sums.");

static_assert(AdjointRunner::kScratchNumbers <= ScanPlan::kMaxTileSums);
static_assert(AdjointRunner::kStagingBytes <= ScanRunner::kStagingBytes);

// Everything of a lane's that needs the device to be current as it is destroyed.
struct LaneParts {
  OwnedStream stream;
  DeviceBytes tile_sums;
  PinnedBytes radiances;
  std::optional<Staging> staging;
  std::optional<ScanRunner> scans;
  std::optional<ProductRunner> products;
  std::optional<SparseRunner> sparse;
  std::optional<AdjointRunner> adjoints;
  std::optional<FrameFeed> feed;
  std::optional<ViewBlender> blender;
};

class CudaLane final : public Lane {
 public:
  CudaLane(std::shared_ptr<const CudaDevice> device, const DeviceTraits& traits,
           std::unique_ptr<LaneParts> parts)
      : device_(std::move(device)),
        finds_products_(traits.has_float64_cores),
        parts_(std::move(parts)),
        scans_(*parts_->scans),
        products_(*parts_->products) {}

  ~CudaLane() override {
    const CudaDevice::Scope scope(*device_);
    // Without the context, as when the process is ending, there is nothing left to free.
    if (scope.status().ok()) parts_.reset();
    std::ignore = parts_.release();
  }

  absl::Status Run(const Batch& batch) override {
    const CudaDevice::Scope scope(*device_);
    RETICLE_RETURN_IF_ERROR(scope.status());
    absl::Cleanup unless_finished = [&] { Abandon(); };
    RETICLE_RETURN_IF_ERROR(Queue(batch));
    RETICLE_RETURN_IF_ERROR(FinishProducts());
    std::move(unless_finished).Cancel();
    finder_.Deliver();
    return absl::OkStatus();
  }

 private:
  // Some of a stack's samples: a product at one offset, or else any that go as scans.
  struct SampleRun {
    int64_t first = 0;
    int64_t count = 0;
    std::optional<ProductKernel> kernel;
  };

  // After an error or an exception, nothing may still use the caller's memory, or reach the next
  // batch.
  void Abandon() {
    parts_->feed->Abandon();
    products_.Abandon();
    scans_.SetAside(0);
    scans_.Clear();
    is_running_ = false;
  }

  absl::Status Queue(const Batch& batch) {
    for (const Edit& edit : batch.edits)
      RETICLE_RETURN_IF_ERROR(edit.on_gpu ? Gather(edit) : scans_.AddEdit(edit));
    for (const Drawing& drawing : batch.drawings)
      RETICLE_RETURN_IF_ERROR(scans_.AddDrawing(drawing));
    if (finds_products_) finder_.Divide(batch.scans);
    for (const Scan& scan : finds_products_ ? finder_.others() : batch.scans) {
      if (!scan.set.sparse) RETICLE_RETURN_IF_ERROR(scans_.AddScan(scan));
    }
    RETICLE_RETURN_IF_ERROR(scans_.Flush());
    for (const Scan& scan : batch.scans) {
      const std::byte* const frame = scan.scene.pixels;
      if (scan.set.sparse) RETICLE_RETURN_IF_ERROR(parts_->sparse->Run({scan, {&frame, 1}}));
    }
    for (const Product& product : finder_.products()) {
      RETICLE_ASSIGN_OR_RETURN(const std::optional<ProductKernel> kernel,
                               products_.Choose(product.scan, std::ssize(product.frames)));
      RETICLE_RETURN_IF_ERROR(Compute(product, kernel));
    }
    for (const StackScan& stack : batch.stacks) RETICLE_RETURN_IF_ERROR(RunStack(stack));
    for (const BackProjection& projection : batch.back_projections) {
      RETICLE_RETURN_IF_ERROR(FinishProducts());
      RETICLE_RETURN_IF_ERROR(parts_->adjoints->Run(projection));
    }
    return absl::OkStatus();
  }

  absl::Status Gather(const Edit& edit) {
    const GpuImages& from = *edit.on_gpu.images;
    GatherLaunch launch{.frame_count = 1,
                        .shape = from.shape,
                        .row_stride = from.strides.row,
                        .column_stride = from.strides.column,
                        .from_type = from.type,
                        .to_type = edit.scene.type,
                        .skips_nans = SkipsNans(edit.scene.missing, from.type),
                        .to = edit.scene.pixels};
    FindCorners(from.strides, edit.on_gpu.first, {&launch.frames.first, 1});
    is_running_ = true;
    return Check(LaunchGather(launch, parts_->stream.get()));
  }

  absl::Status RunStack(const StackScan& stack) {
    // A product widens any type as it loads it, but a scan reads only the held ones.
    PixelType type = LittleEndian(stack.scan.scene.type);
    runs_.clear();
    const auto rows = [&] { return FrameFeed::FramesAtOnce(stack, type) * stack.most_views; };
    if (!stack.scan.set.sparse) RETICLE_RETURN_IF_ERROR(DivideSamples(stack.scan, rows()));
    if (HeldType(type) != type &&
        std::ranges::any_of(runs_, [](const SampleRun& run) { return !run.kernel; })) {
      // Held as floats, integers may need another kernel.
      Scan held = stack.scan;
      held.scene.type = type = HeldType(type);
      RETICLE_RETURN_IF_ERROR(DivideSamples(held, rows()));
    }
    // The last stack's frames may still be where this one's will go.
    RETICLE_RETURN_IF_ERROR(FinishProducts());
    scans_.SetAside(FrameFeed::kStagingBytes);
    const absl::Status status = parts_->feed->ForEachPiece(
        stack, type, [&](int64_t first, std::span<const std::byte* const> frames) {
          return RunPiece(stack, type, first, frames);
        });
    scans_.SetAside(0);
    return status;
  }

  // Takes a piece as FrameFeed::Compute does. The samples of a dense set have been divided.
  absl::Status RunPiece(const StackScan& stack, PixelType type, int64_t first,
                        std::span<const std::byte* const> frames) {
    Product all = stack_products_.Of(stack, first, frames, parts_->blender->sums());
    all.scan.scene.type = type;
    all.scan.writes_to_gpu |= stack.blends();
    if (all.scan.set.sparse) RETICLE_RETURN_IF_ERROR(parts_->sparse->Run(all));
    for (const auto& [sample, count, kernel] : runs_)
      RETICLE_RETURN_IF_ERROR(Compute(all.Part(0, std::ssize(all.frames), sample, count), kernel));
    if (!stack.blends()) return absl::OkStatus();
    return parts_->blender->Run(stack, first, std::ssize(frames));
  }

  // A product has one offset, so the samples are cut wherever theirs changes. Runs that are too
  // short to pay for a product go together as scans.
  absl::Status DivideSamples(const Scan& all, int64_t frames) {
    runs_.clear();
    for (int64_t first = 0, count = 0; first < std::ssize(all.placements); first += count) {
      count = static_cast<int64_t>(CountAtFirstOffset(all.placements.subspan(first)));
      RETICLE_ASSIGN_OR_RETURN(const std::optional<ProductKernel> kernel,
                               products_.Choose(all.Slice(first, count), frames));
      if (!kernel && !runs_.empty() && !runs_.back().kernel) {
        runs_.back().count += count;
      } else {
        runs_.push_back({first, count, kernel});
      }
    }
    return absl::OkStatus();
  }

  // Queues a product, or with no kernel runs its frames as scans, to their end.
  absl::Status Compute(const Product& product, std::optional<ProductKernel> kernel) {
    if (kernel) {
      is_running_ = true;
      return products_.Add(product, *kernel);
    }
    RETICLE_RETURN_IF_ERROR(FinishProducts());
    for (int64_t frame = 0; frame < std::ssize(product.frames); ++frame) {
      if (product.shifts.empty()) {
        RETICLE_RETURN_IF_ERROR(scans_.AddScan(product.ScanOf(frame)));
        continue;
      }
      // A scan's placements must last until it is flushed.
      Scan scan = stack_products_.ScanOf(product, frame);
      if (shifted_.size() + scan.placements.size() > shifted_.capacity()) {
        RETICLE_RETURN_IF_ERROR(scans_.Flush());
        shifted_.clear();
        shifted_.reserve(std::max<size_t>(scan.placements.size(), ScanPlan::kMaxSamples));
      }
      scan.placements = {
          shifted_.insert(shifted_.end(), scan.placements.begin(), scan.placements.end()),
          scan.placements.size()};
      RETICLE_RETURN_IF_ERROR(scans_.AddScan(scan));
    }
    return scans_.Flush();
  }

  absl::Status FinishProducts() {
    return std::exchange(is_running_, false) ? products_.Finish() : absl::OkStatus();
  }

  const std::shared_ptr<const CudaDevice> device_;
  const bool finds_products_;
  std::unique_ptr<LaneParts> parts_;
  ScanRunner& scans_;
  ProductRunner& products_;
  ProductFinder finder_{kFloat64Costs};
  bool is_running_ = false;  // Whether there may be work on the stream that nothing has waited for.
  std::vector<SampleRun> runs_;
  StackProducts stack_products_;
  std::vector<Placement> shifted_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(std::shared_ptr<const CudaDevice> device,
                                                  const DeviceTraits& traits,
                                                  SharedScratch& scratch, HostCopier& copier) {
  const CudaDevice::Scope scope(*device);
  RETICLE_RETURN_IF_ERROR(scope.status());
  auto parts = std::make_unique<LaneParts>();
  RETICLE_ASSIGN_OR_RETURN(parts->stream, NewStream());
  cudaStream_t stream = parts->stream.get();
  RETICLE_ASSIGN_OR_RETURN(parts->staging, Staging::Create(ScanRunner::kStagingBytes, stream));
  Staging& staging = *parts->staging;
  RETICLE_ASSIGN_OR_RETURN(parts->tile_sums,
                           AllocateOnDevice(ScanPlan::kMaxTileSums * sizeof(double)));
  RETICLE_ASSIGN_OR_RETURN(parts->radiances,
                           AllocatePinned(ScanPlan::kMaxSamples * sizeof(double)));
  std::byte* const tile_sums = parts->tile_sums.get();
  parts->scans.emplace(traits, staging, reinterpret_cast<double*>(tile_sums),
                       reinterpret_cast<double*>(parts->radiances.get()), stream);
  parts->sparse.emplace(tile_sums, reinterpret_cast<double*>(parts->radiances.get()), stream);
  parts->adjoints.emplace(traits, staging, reinterpret_cast<double*>(tile_sums), stream);
  RETICLE_ASSIGN_OR_RETURN(
      ProductRunner products,
      ProductRunner::Create(traits, scratch, staging, copier, tile_sums, stream));
  parts->products.emplace(std::move(products));
  RETICLE_ASSIGN_OR_RETURN(FrameFeed feed, FrameFeed::Create(staging, copier, stream));
  parts->feed.emplace(std::move(feed));
  RETICLE_ASSIGN_OR_RETURN(parts->blender, ViewBlender::Create(staging, tile_sums, stream));
  return std::make_unique<CudaLane>(std::move(device), traits, std::move(parts));
}

absl::StatusOr<DeviceTraits> LoadKernels(const cudaDeviceProp& properties) {
  DeviceTraits traits{.cache_bytes = properties.l2CacheSize,
                      .multiprocessors = properties.multiProcessorCount};
  int device = 0;
  RETICLE_RETURN_IF_ERROR(Check(cudaGetDevice(&device)));
  RETICLE_RETURN_IF_ERROR(Check(cudaDeviceGetAttribute(
      &traits.float64_slowness, cudaDevAttrSingleToDoublePrecisionPerfRatio, device)));
  RETICLE_RETURN_IF_ERROR(Check(LoadScanKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadSquareKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadFoldKernel(traits)));
  RETICLE_RETURN_IF_ERROR(Check(LoadPatchKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadGatherKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadSparseKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadBlendKernel()));
  RETICLE_RETURN_IF_ERROR(Check(LoadAdjointKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadDrawKernel()));
  RETICLE_RETURN_IF_ERROR(Check(LoadTemplateKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadSharedTemplateKernels(properties, traits)));
  RETICLE_RETURN_IF_ERROR(LoadProducts(properties, traits));
  RETICLE_RETURN_IF_ERROR(Check(LoadAdjointProductKernels(traits)));
  return traits;
}

}  // namespace reticle::gpu
