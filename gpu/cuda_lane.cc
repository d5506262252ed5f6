#include "gpu/cuda_lane.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "gpu/cuda_handles.h"
#include "gpu/kernels.h"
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

static_assert(kMaxSide * sizeof(double) <= kMaxPixelBytes, "A row is never split.");

struct Scratch {
  Stream stream;
  Staging staging;
  DeviceBytes tile_sums;
  PinnedBytes radiances;  // The last kernel writes them to the host, which saves a copy.
};

// Gathers edits and scans until its scratch memory is full or the batch ends, and runs that slice.
class CudaLane final : public Lane {
 public:
  CudaLane(std::shared_ptr<const CudaDevice> device, const DeviceTraits& traits,
           std::unique_ptr<Scratch> scratch)
      : device_(std::move(device)), scratch_(std::move(scratch)), plan_(traits) {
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
    for (const Scan& scan : batch.scans) RETICLE_RETURN_IF_ERROR(AddScan(scan));
    return RunSlice();
  }

 private:
  absl::Status AddEdit(const Edit& edit) {
    const int32_t pixel_bytes = PixelBytes(edit.scene.type);
    RopeReader reader(*edit.pixels);
    for (Rect rest : edit.rects) {
      const int64_t row_bytes = int64_t{rest.width} * pixel_bytes;
      while (rest.height > 0) {
        const auto rows = static_cast<int32_t>(std::min<int64_t>(
            rest.height, (kMaxPixelBytes - scratch_->staging.used()) / row_bytes));
        if (rows == 0 || patches_.size() == kMaxPatches) {
          RETICLE_RETURN_IF_ERROR(RunSlice());
          continue;
        }
        if (lists_.empty() || lists_.back().scene != edit.scene.pixels) {
          lists_.push_back({edit.scene.pixels, edit.scene.shape.width, pixel_bytes,
                            static_cast<uint32_t>(patches_.size()), 0});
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

  absl::Status AddScan(Scan rest) {
    while (true) {
      const int64_t taken = plan_.Add(rest);
      rest = rest.Slice(taken, rest.placements.size() - taken);
      if (rest.placements.empty()) return absl::OkStatus();
      RETICLE_RETURN_IF_ERROR(RunSlice());
    }
  }

  absl::Status RunSlice() {
    const absl::Status launched = Launch();
    // Even after a failure, nothing may still be using the caller's scenes.
    const absl::Status finished = Check(cudaStreamSynchronize(scratch_->stream.get()));
    const double* radiances = Radiances();
    for (const Scan& scan : plan_.scans()) {
      std::copy_n(radiances, scan.radiances.size(), scan.radiances.begin());
      radiances += scan.radiances.size();
    }
    scratch_->staging.Reset();
    patches_.clear();
    lists_.clear();
    most_rows_ = 0;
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
    if (plan_.empty()) return absl::OkStatus();
    return LaunchPlan(plan_, reinterpret_cast<double*>(scratch_->tile_sums.get()), Radiances(),
                      stream);
  }

  double* Radiances() const { return reinterpret_cast<double*>(scratch_->radiances.get()); }

  const std::shared_ptr<const CudaDevice> device_;
  std::unique_ptr<Scratch> scratch_;

  // The slice being gathered.
  std::vector<Patch> patches_;
  std::vector<PatchList> lists_;
  int32_t list_rows_ = 0;
  int32_t most_rows_ = 0;
  ScanPlan plan_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(std::shared_ptr<const CudaDevice> device,
                                                  const DeviceTraits& traits) {
  const CudaDevice::Scope scope(*device);
  RETICLE_RETURN_IF_ERROR(scope.status());
  RETICLE_ASSIGN_OR_RETURN(Stream stream, NewStream());
  RETICLE_ASSIGN_OR_RETURN(Staging staging, Staging::Create(kStagingBytes, stream.get()));
  RETICLE_ASSIGN_OR_RETURN(DeviceBytes tile_sums,
                           AllocateOnDevice(ScanPlan::kMaxTileSums * sizeof(double)));
  RETICLE_ASSIGN_OR_RETURN(PinnedBytes radiances,
                           AllocatePinned(ScanPlan::kMaxSamples * sizeof(double)));
  return std::make_unique<CudaLane>(
      std::move(device), traits,
      std::make_unique<Scratch>(Scratch{std::move(stream), std::move(staging), std::move(tile_sums),
                                        std::move(radiances)}));
}

absl::Status LaunchPlan(const ScanPlan& plan, double* tile_sums, double* radiances,
                        cudaStream_t stream) {
  if (const LoneLaunch* lone = plan.lone()) {
    RETICLE_RETURN_IF_ERROR(Check(LaunchScan(*lone, tile_sums, stream)));
  }
  for (const AngleLaunch& launch : plan.angle_launches()) {
    RETICLE_RETURN_IF_ERROR(Check(launch.slab_floats > 0 ? LaunchSlabScan(launch, tile_sums, stream)
                                                         : LaunchScan(launch, tile_sums, stream)));
  }
  for (const ScanLaunch& launch : plan.launches()) {
    RETICLE_RETURN_IF_ERROR(Check(LaunchScan(launch, tile_sums, stream)));
  }
  return Check(LaunchFold(plan.fold(), tile_sums, radiances, stream));
}

absl::StatusOr<DeviceTraits> LoadKernels(const cudaDeviceProp& properties) {
  DeviceTraits traits{.cache_bytes = properties.l2CacheSize};
  RETICLE_RETURN_IF_ERROR(Check(LoadScanKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadFoldKernel(traits)));
  RETICLE_RETURN_IF_ERROR(Check(LoadPatchKernel()));
  RETICLE_RETURN_IF_ERROR(Check(LoadTemplateKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadSlabKernels(properties, traits)));
  return traits;
}

}  // namespace reticle::gpu
