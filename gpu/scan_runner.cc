// Stages the pixels and tables of edits, drawings and scans, launches their kernels, and waits.
#include "gpu/scan_runner.h"

#include <algorithm>

#include "core/numerics/missing.h"
#include "gpu/kernels/kernels.h"
#include "util/status_macros.h"

namespace reticle::gpu {

static_assert(kMaxSide * sizeof(double) <= ScanRunner::kMaxPixelBytes,
              "The staging memory must hold a row.");
static_assert(DrawPlan::BytesFor(Drawing::kMostStrips, Drawing::kMostUses, Drawing::kMostUses) <=
                  ScanRunner::kMaxPixelBytes,
              "The staging memory must hold a whole drawing.");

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

ScanRunner::ScanRunner(const DeviceTraits& traits, Staging& staging, double* tile_sums,
                       double* radiances, cudaStream_t stream)
    : staging_(staging), radiances_(radiances), stream_(stream), plan_(traits, tile_sums) {
  patches_.reserve(kMaxPatches);
  lists_.reserve(kMaxPatches);
}

absl::Status ScanRunner::AddEdit(const Edit& edit) {
  const PixelType type = edit.type.value_or(edit.scene.type);
  const int32_t pixel_bytes = PixelBytes(type);
  RopeReader reader(*edit.pixels);
  for (Rect rest : edit.rects) {
    const int64_t row_bytes = int64_t{rest.width} * pixel_bytes;
    while (rest.height > 0) {
      const auto rows = static_cast<int32_t>(
          std::min<int64_t>(rest.height, (kMaxPixelBytes - staging_.used()) / row_bytes));
      if (rows == 0 || patches_.size() == kMaxPatches) {
        RETICLE_RETURN_IF_ERROR(Flush());
        continue;
      }
      if (lists_.empty() || lists_.back().scene != edit.scene.pixels) {
        lists_.push_back({edit.scene.pixels, edit.scene.shape.width, edit.scene.type, type,
                          static_cast<uint32_t>(patches_.size()), 0,
                          SkipsNans(edit.scene.missing, type)});
        list_rows_ = 0;
      }
      RETICLE_ASSIGN_OR_RETURN(const std::byte* pixels,
                               staging_.AddPixels(reader, rows * row_bytes));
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

absl::Status ScanRunner::AddDrawing(const Drawing& drawing) {
  if (drawing.strips.empty()) return absl::OkStatus();
  const int64_t bytes = DrawPlan::BytesFor(std::ssize(drawing.strips), std::ssize(drawing.uses),
                                           std::ssize(drawing.layers));
  if (drawings_.full() || staging_.used() + bytes > kMaxPixelBytes) {
    RETICLE_RETURN_IF_ERROR(Flush());
  }
  drawings_.Add(drawing, staging_);
  return absl::OkStatus();
}

absl::Status ScanRunner::AddScan(Scan scan) {
  while (true) {
    const int64_t taken = plan_.Add(scan);
    scan = scan.Slice(taken, scan.placements.size() - taken);
    if (scan.placements.empty()) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(Flush());
  }
}

absl::Status ScanRunner::Flush() {
  if (plan_.empty() && lists_.empty() && drawings_.empty()) return absl::OkStatus();
  const absl::Status launched = Launch();
  // Even after a failure, nothing may still be using the caller's scenes.
  const absl::Status finished = Check(cudaStreamSynchronize(stream_));
  const double* radiances = radiances_;
  for (const Scan& scan : plan_.scans()) {
    if (!scan.writes_to_gpu) std::copy_n(radiances, scan.radiances.size(), scan.radiances.begin());
    radiances += scan.radiances.size();
  }
  Clear();
  return launched.ok() ? finished : launched;
}

void ScanRunner::Clear() {
  staging_.Rewind(set_aside_);
  patches_.clear();
  lists_.clear();
  most_rows_ = 0;
  drawings_.Clear();
  plan_.Clear();
}

absl::Status ScanRunner::Launch() {
  const PatchLaunch patches{staging_.AddTable<PatchList>(lists_),
                            static_cast<uint32_t>(lists_.size()),
                            staging_.AddTable<Patch>(patches_), most_rows_};
  if (!plan_.empty()) plan_.Stage(staging_);
  RETICLE_RETURN_IF_ERROR(staging_.Send());
  if (!lists_.empty()) RETICLE_RETURN_IF_ERROR(Check(LaunchPatches(patches, stream_)));
  if (!drawings_.empty()) RETICLE_RETURN_IF_ERROR(Check(LaunchDraw(drawings_.launch(), stream_)));
  if (plan_.empty()) return absl::OkStatus();
  return LaunchPlan(plan_, radiances_, stream_);
}

}  // namespace reticle::gpu
