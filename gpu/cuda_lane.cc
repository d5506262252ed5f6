// Takes a batch through a CUDA stream: it stages pixels and tables, launches kernels, and waits.
#include "gpu/cuda_lane.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "core/numerics/missing.h"
#include "core/planning/products.h"
#include "gpu/cuda_handles.h"
#include "gpu/draw_plan.h"
#include "gpu/kernels/kernels.h"
#include "gpu/scan_plan.h"
#include "gpu/staging.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

constexpr int64_t kMaxPixelBytes = 16 << 20;
constexpr size_t kMaxPatches = 8192;
constexpr int64_t kStagingBytes = kMaxPixelBytes +
                                  kMaxPatches * (sizeof(Patch) + sizeof(PatchList)) +
                                  2 * Staging::kAlignment + ScanPlan::kMaxTableBytes;

static_assert(kMaxSide * sizeof(double) <= kMaxPixelBytes, "The staging memory must hold a row.");
static_assert(kMaxStackFrameBytes <= kMaxPixelBytes, "The staging memory must hold a frame.");
static_assert(DrawPlan::BytesFor(Drawing::kMostStrips, Drawing::kMostUses, Drawing::kMostUses) <=
                  kMaxPixelBytes,
              "The staging memory must hold a whole drawing.");
static_assert(kMaxProductTableBytes <= ScanPlan::kMaxTableBytes);
static_assert(kMaxPixelBytes <= ScanPlan::kMaxTileSums * sizeof(double),
              "Column-major frames are transposed by way of the tile sums' memory.");

// These were measured on an H100, where a bundled sample takes 0.46 ps a pixel, and 40 ns to plan.
constexpr ProductCosts kTensorCoreCosts{.per_reticle = 6,
                                        .per_frame = 6,
                                        .per_pair = 0.12,
                                        .reticle_block = kPanel,
                                        .frame_block = kPanel,
                                        .start = 120e6,
                                        .sample_start = 90e3};

struct LaneScratch {
  OwnedStream stream;
  Staging staging;
  DeviceBytes tile_sums;
  PinnedBytes radiances;  // The last kernel writes them to the host, which saves a copy.
};

// Gathers edits, drawings and scans until its scratch memory is full or the batch ends, and then
// runs what it has gathered.
class CudaLane final : public Lane {
 public:
  CudaLane(std::shared_ptr<const CudaDevice> device, const DeviceTraits& traits,
           std::unique_ptr<LaneScratch> scratch, ProductRunner& products, HostCopier& copier)
      : device_(std::move(device)),
        scratch_(std::move(scratch)),
        has_products_(traits.has_products),
        products_(products),
        copier_(copier),
        plan_(traits, reinterpret_cast<double*>(scratch_->tile_sums.get())) {
    patches_.reserve(kMaxPatches);
    lists_.reserve(kMaxPatches);
  }

  ~CudaLane() override {
    const CudaDevice::Scope scope(*device_);
    // Without the context, as when the process is ending, there is nothing left to free.
    if (scope.status().ok()) scratch_.reset();
    std::ignore = scratch_.release();
  }

  absl::Status Run(const Batch& batch) override {
    const CudaDevice::Scope scope(*device_);
    RETICLE_RETURN_IF_ERROR(scope.status());
    for (const Edit& edit : batch.edits) RETICLE_RETURN_IF_ERROR(AddEdit(edit));
    for (const Drawing& drawing : batch.drawings) RETICLE_RETURN_IF_ERROR(AddDrawing(drawing));
    if (has_products_) finder_.Divide(batch.scans);
    for (const Scan& scan : has_products_ ? finder_.others() : batch.scans) {
      RETICLE_RETURN_IF_ERROR(AddScan(scan));
    }
    RETICLE_RETURN_IF_ERROR(Flush());
    for (const Product& product : finder_.products()) RETICLE_RETURN_IF_ERROR(RunProduct(product));
    finder_.Deliver();
    for (const StackScan& stack : batch.stacks) RETICLE_RETURN_IF_ERROR(RunStack(stack));
    return absl::OkStatus();
  }

 private:
  // A stack is cut into pieces that fit the staging memory, and each crosses the bus whole. A piece
  // of tiny frames is also limited in number, which bounds the list of their addresses.
  absl::Status RunStack(const StackScan& stack) {
    const int64_t frame_bytes = stack.frame_bytes();
    const int64_t at_once = std::min(kMaxPixelBytes / frame_bytes, ScanPlan::kMaxSamples);
    RopeReader reader(*stack.pixels);
    reader.Skip(stack.first_frame * frame_bytes);
    for (int64_t first = 0; first < stack.frames; first += at_once) {
      frames_.resize(std::min(at_once, stack.frames - first));
      RETICLE_ASSIGN_OR_RETURN(
          const std::byte* pixels,
          scratch_->staging.AddPixels(reader, std::ssize(frames_) * frame_bytes, copier_));
      for (size_t i = 0; i < frames_.size(); ++i) frames_[i] = pixels + i * frame_bytes;
      RETICLE_RETURN_IF_ERROR(scratch_->staging.Send());
      // The cast is safe, since these pixels are the lane's own copy.
      RETICLE_RETURN_IF_ERROR(PrepareFrames(stack, const_cast<std::byte*>(pixels)));
      stack_bytes_ = scratch_->staging.used();
      const absl::Status status = RunFrames(Product::OfStack(stack, first, frames_));
      scratch_->staging.Rewind(stack_bytes_ = 0);
      RETICLE_RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  // Makes the frames that have just been sent row-major, and clears any NaNs that are skipped.
  absl::Status PrepareFrames(const StackScan& stack, std::byte* pixels) {
    const DeviceScene& scene = stack.scan.scene;
    const auto frames = static_cast<uint32_t>(frames_.size());
    cudaStream_t stream = scratch_->stream.get();
    if (stack.order == PixelOrder::kColumnMajor) {
      std::byte* const spare = scratch_->tile_sums.get();  // No scan has been launched yet.
      RETICLE_RETURN_IF_ERROR(Check(cudaMemcpyAsync(spare, pixels, frames * stack.frame_bytes(),
                                                    cudaMemcpyDeviceToDevice, stream)));
      RETICLE_RETURN_IF_ERROR(
          Check(LaunchTranspose(spare, pixels, frames, scene.shape, scene.type, stream)));
    }
    if (!SkipsNans(scene.missing, scene.type)) return absl::OkStatus();
    return Check(LaunchClearNans(pixels, static_cast<uint32_t>(frames * scene.shape.pixels()),
                                 scene.type, stream));
  }

  // A product has one offset, so the samples are cut wherever theirs changes. Runs that are too
  // short to pay for a product go as scans.
  absl::Status RunFrames(const Product& all) {
    const std::span<const Placement> placements = all.scan.placements;
    const int64_t frames = std::ssize(all.frames);
    const auto part = [&](size_t first, size_t end) {
      return all.Part(0, frames, first, end - first);
    };
    size_t done = 0;
    for (size_t first = 0, end = 0; first < placements.size(); first = end) {
      const auto count = static_cast<int32_t>(CountAtFirstOffset(placements.subspan(first)));
      end = first + count;
      if (all.scan.resampling != nullptr ||
          !kTensorCoreCosts.Pays(frames, {all.scan.set.shape.reticle, count}, frames * count)) {
        continue;
      }
      RETICLE_RETURN_IF_ERROR(AddScans(part(done, first)));
      RETICLE_RETURN_IF_ERROR(RunProduct(part(first, end)));
      done = end;
    }
    RETICLE_RETURN_IF_ERROR(AddScans(part(done, placements.size())));
    // Even with no scan to run, the copy of the frames must end before their memory is reused.
    return plan_.empty() ? Check(cudaStreamSynchronize(scratch_->stream.get())) : Flush();
  }

  absl::Status RunProduct(const Product& product) {
    RETICLE_ASSIGN_OR_RETURN(const bool ran,
                             products_.Run(product, scratch_->staging, scratch_->stream.get()));
    if (ran) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(AddScans(product));
    return Flush();
  }

  absl::Status AddScans(const Product& product) {
    if (product.scan.placements.empty()) return absl::OkStatus();
    for (int64_t frame = 0; frame < std::ssize(product.frames); ++frame) {
      RETICLE_RETURN_IF_ERROR(AddScan(product.ScanOf(frame)));
    }
    return absl::OkStatus();
  }

  absl::Status AddEdit(const Edit& edit) {
    const int32_t pixel_bytes = PixelBytes(edit.scene.type);
    RopeReader reader(*edit.pixels);
    for (Rect rest : edit.rects) {
      const int64_t row_bytes = int64_t{rest.width} * pixel_bytes;
      while (rest.height > 0) {
        const auto rows = static_cast<int32_t>(std::min<int64_t>(
            rest.height, (kMaxPixelBytes - scratch_->staging.used()) / row_bytes));
        if (rows == 0 || patches_.size() == kMaxPatches) {
          RETICLE_RETURN_IF_ERROR(Flush());
          continue;
        }
        if (lists_.empty() || lists_.back().scene != edit.scene.pixels) {
          lists_.push_back({edit.scene.pixels, edit.scene.shape.width, pixel_bytes,
                            static_cast<uint32_t>(patches_.size()), 0,
                            SkipsNans(edit.scene.missing, edit.scene.type)});
          list_rows_ = 0;
        }
        RETICLE_ASSIGN_OR_RETURN(const std::byte* pixels,
                                 scratch_->staging.AddPixels(reader, rows * row_bytes));
        patches_.push_back({pixels, {rest.top, rest.left, rows, rest.width}});
        ++lists_.back().patches;
        list_rows_ += rows;
        most_rows_ = std::max(most_rows_, list_rows_);
        rest.top += rows;
        rest.height -= rows;
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddDrawing(const Drawing& drawing) {
    if (drawing.strips.empty()) return absl::OkStatus();
    const int64_t bytes = DrawPlan::BytesFor(std::ssize(drawing.strips), std::ssize(drawing.uses),
                                             std::ssize(drawing.layers));
    if (drawings_.full() || scratch_->staging.used() + bytes > kMaxPixelBytes) {
      RETICLE_RETURN_IF_ERROR(Flush());
    }
    drawings_.Add(drawing, scratch_->staging);
    return absl::OkStatus();
  }

  absl::Status AddScan(Scan rest) {
    while (true) {
      const int64_t taken = plan_.Add(rest);
      rest = rest.Slice(taken, rest.placements.size() - taken);
      if (rest.placements.empty()) return absl::OkStatus();
      RETICLE_RETURN_IF_ERROR(Flush());
    }
  }

  absl::Status Flush() {
    if (plan_.empty() && lists_.empty() && drawings_.empty()) return absl::OkStatus();
    const absl::Status launched = Launch();
    // Even after a failure, nothing may still be using the caller's scenes.
    const absl::Status finished = Check(cudaStreamSynchronize(scratch_->stream.get()));
    const double* radiances = Radiances();
    for (const Scan& scan : plan_.scans()) {
      std::copy_n(radiances, scan.radiances.size(), scan.radiances.begin());
      radiances += scan.radiances.size();
    }
    scratch_->staging.Rewind(stack_bytes_);
    patches_.clear();
    lists_.clear();
    most_rows_ = 0;
    drawings_.Clear();
    plan_.Clear();
    return launched.ok() ? finished : launched;
  }

  absl::Status Launch() {
    Staging& staging = scratch_->staging;
    cudaStream_t stream = scratch_->stream.get();
    const PatchLaunch patches{staging.AddTable<PatchList>(lists_),
                              static_cast<uint32_t>(lists_.size()),
                              staging.AddTable<Patch>(patches_), most_rows_};
    if (!plan_.empty()) plan_.Stage(staging);
    RETICLE_RETURN_IF_ERROR(staging.Send());
    if (!lists_.empty()) RETICLE_RETURN_IF_ERROR(Check(LaunchPatches(patches, stream)));
    if (!drawings_.empty()) RETICLE_RETURN_IF_ERROR(Check(LaunchDraw(drawings_.launch(), stream)));
    if (plan_.empty()) return absl::OkStatus();
    return LaunchPlan(plan_, Radiances(), stream);
  }

  double* Radiances() const { return reinterpret_cast<double*>(scratch_->radiances.get()); }

  const std::shared_ptr<const CudaDevice> device_;
  std::unique_ptr<LaneScratch> scratch_;
  const bool has_products_;
  ProductRunner& products_;
  HostCopier& copier_;
  ProductFinder finder_{kTensorCoreCosts};

  // A stack's present frames, which take the first stack_bytes_ of the staging memory.
  std::vector<const std::byte*> frames_;
  int64_t stack_bytes_ = 0;

  // These hold what has been gathered for the next Flush.
  std::vector<Patch> patches_;
  std::vector<PatchList> lists_;
  int32_t list_rows_ = 0;
  int32_t most_rows_ = 0;
  DrawPlan drawings_;
  ScanPlan plan_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(std::shared_ptr<const CudaDevice> device,
                                                  const DeviceTraits& traits,
                                                  ProductRunner& products, HostCopier& copier) {
  const CudaDevice::Scope scope(*device);
  RETICLE_RETURN_IF_ERROR(scope.status());
  RETICLE_ASSIGN_OR_RETURN(OwnedStream stream, NewStream());
  RETICLE_ASSIGN_OR_RETURN(Staging staging, Staging::Create(kStagingBytes, stream.get()));
  RETICLE_ASSIGN_OR_RETURN(DeviceBytes tile_sums,
                           AllocateOnDevice(ScanPlan::kMaxTileSums * sizeof(double)));
  RETICLE_ASSIGN_OR_RETURN(PinnedBytes radiances,
                           AllocatePinned(ScanPlan::kMaxSamples * sizeof(double)));
  return std::make_unique<CudaLane>(
      std::move(device), traits,
      std::make_unique<LaneScratch>(LaneScratch{std::move(stream), std::move(staging),
                                                std::move(tile_sums), std::move(radiances)}),
      products, copier);
}

absl::Status LaunchPlan(const ScanPlan& plan, double* radiances, cudaStream_t stream) {
  double* const tile_sums = plan.tile_sums();
  if (const LoneLaunch* lone = plan.lone()) {
    RETICLE_RETURN_IF_ERROR(Check(LaunchLoneScan(*lone, tile_sums, stream)));
  }
  for (const AngleLaunch& launch : plan.angle_launches()) {
    RETICLE_RETURN_IF_ERROR(Check(launch.shared_floats > 0
                                      ? LaunchSharedTemplateScan(launch, stream)
                                      : LaunchAngleScan(launch, stream)));
  }
  for (const ScanLaunch& launch : plan.launches()) {
    RETICLE_RETURN_IF_ERROR(Check(launch.squares ? LaunchSquareScan(launch, stream)
                                                 : LaunchBundleScan(launch, stream)));
  }
  if (plan.stale().tile_count > 0)
    RETICLE_RETURN_IF_ERROR(Check(LaunchStaleScan(plan.stale(), stream)));
  return Check(LaunchFold(plan.fold(), tile_sums, radiances, stream));
}

absl::StatusOr<DeviceTraits> LoadKernels(const cudaDeviceProp& properties) {
  DeviceTraits traits{.cache_bytes = properties.l2CacheSize};
  int device = 0;
  RETICLE_RETURN_IF_ERROR(Check(cudaGetDevice(&device)));
  RETICLE_RETURN_IF_ERROR(Check(cudaDeviceGetAttribute(
      &traits.float64_slowness, cudaDevAttrSingleToDoublePrecisionPerfRatio, device)));
  RETICLE_RETURN_IF_ERROR(Check(LoadScanKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadSquareKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadFoldKernel(traits)));
  RETICLE_RETURN_IF_ERROR(Check(LoadPatchKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadTransposeKernel()));
  RETICLE_RETURN_IF_ERROR(Check(LoadDrawKernel()));
  RETICLE_RETURN_IF_ERROR(Check(LoadTemplateKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadSharedTemplateKernels(properties, traits)));
  RETICLE_ASSIGN_OR_RETURN(traits.has_products, LoadProducts(properties, traits));
  return traits;
}

}  // namespace reticle::gpu
