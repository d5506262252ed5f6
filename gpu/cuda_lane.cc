#include "gpu/cuda_lane.h"

#include <algorithm>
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
  CudaLane(int device, int64_t cache_bytes, Scratch scratch)
      : device_(device), scratch_(std::move(scratch)), plan_(cache_bytes) {
    patches_.reserve(kMaxPatches);
    lists_.reserve(kMaxPatches);
  }

  absl::Status Run(const Batch& batch) override {
    RETICLE_RETURN_IF_ERROR(Check(cudaSetDevice(device_)));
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
        const auto rows = static_cast<int32_t>(
            std::min<int64_t>(rest.height, (kMaxPixelBytes - scratch_.staging.used()) / row_bytes));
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
                                 scratch_.staging.AddPixels(reader, rows * row_bytes));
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
    const absl::Status finished = Check(cudaStreamSynchronize(scratch_.stream.get()));
    const double* radiances = Radiances();
    for (const Scan& scan : plan_.scans()) {
      std::copy_n(radiances, scan.radiances.size(), scan.radiances.begin());
      radiances += scan.radiances.size();
    }
    scratch_.staging.Reset();
    patches_.clear();
    lists_.clear();
    most_rows_ = 0;
    plan_.Clear();
    return launched.ok() ? finished : launched;
  }

  absl::Status Launch() {
    Staging& staging = scratch_.staging;
    cudaStream_t stream = scratch_.stream.get();
    const PatchLaunch patches{staging.AddTable<PatchList>(lists_),
                              static_cast<uint32_t>(lists_.size()),
                              staging.AddTable<Patch>(patches_), most_rows_};
    if (!plan_.empty()) plan_.Stage(staging);
    RETICLE_RETURN_IF_ERROR(staging.Send());
    if (!lists_.empty()) RETICLE_RETURN_IF_ERROR(Check(LaunchPatches(patches, stream)));
    if (plan_.empty()) return absl::OkStatus();
    return plan_.Launch(reinterpret_cast<double*>(scratch_.tile_sums.get()), Radiances(), stream);
  }

  double* Radiances() const { return reinterpret_cast<double*>(scratch_.radiances.get()); }

  const int device_;
  Scratch scratch_;

  // The slice being gathered.
  std::vector<Patch> patches_;
  std::vector<PatchList> lists_;
  int32_t list_rows_ = 0;
  int32_t most_rows_ = 0;
  ScanPlan plan_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Lane>> NewCudaLane(int device, int64_t cache_bytes) {
  RETICLE_RETURN_IF_ERROR(Check(cudaSetDevice(device)));
  RETICLE_ASSIGN_OR_RETURN(Stream stream, NewStream());
  RETICLE_ASSIGN_OR_RETURN(Staging staging, Staging::Create(kStagingBytes, stream.get()));
  RETICLE_ASSIGN_OR_RETURN(DeviceBytes tile_sums,
                           AllocateOnDevice(ScanPlan::kMaxTileSums * sizeof(double)));
  RETICLE_ASSIGN_OR_RETURN(PinnedBytes radiances,
                           AllocatePinned(ScanPlan::kMaxSamples * sizeof(double)));
  return std::make_unique<CudaLane>(
      device, cache_bytes,
      Scratch{std::move(stream), std::move(staging), std::move(tile_sums), std::move(radiances)});
}

}  // namespace reticle::gpu
