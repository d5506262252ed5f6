#include "gpu/sparse_runner.h"

#include <algorithm>

#include "gpu/cuda_handles.h"
#include "gpu/kernels/kernels.h"
#include "gpu/scan_plan.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

constexpr int64_t kSparseScratchBytes = ScanPlan::kMaxTileSums * sizeof(double);
constexpr int64_t kMostSparseFrames = 8192;
// With so many entries in a window on average, copying it all beats reading them one by one.
constexpr int64_t kEntriesToShare = kTilePixels / 4;

static_assert(SparsePlanner::kMostSamples <= ScanPlan::kMaxSamples,
              "One frame's radiances must fit the pinned memory.");
static_assert(kMostSparseTiles * (sizeof(TileWindow) + sizeof(TileUse) + sizeof(double)) <=
                  kSparseScratchBytes / 2,
              "The largest reticle must leave room for the other tables.");

}  // namespace

absl::Status SparseRunner::Run(const Product& product) {
  const DeviceSet& set = product.scan.set;
  const std::span<const Placement> placements = product.scan.placements;
  for (size_t next = 0; next < placements.size();) {
    const SparsePlan plan =
        planner_.Plan(*set.sparse.index, set.shape.reticle, placements.subspan(next));
    for (int64_t frame = 0; frame < std::ssize(product.frames); frame += kMostSparseFrames) {
      RETICLE_RETURN_IF_ERROR(
          RunPart(product.Part(frame, kMostSparseFrames, next, std::ssize(plan.samples)), plan));
    }
    next += plan.samples.size();
  }
  return absl::OkStatus();
}

absl::Status SparseRunner::RunPart(const Product& part, const SparsePlan& plan) {
  const Scan& scan = part.scan;
  const int64_t frames = std::ssize(part.frames);
  const int64_t samples = std::ssize(plan.samples);
  tables_.clear();
  SparseLaunch launch{
      .type = scan.scene.type,
      .scene_shape = scan.scene.shape,
      .frames = AddList(part.frames),
      .shifts = part.shifts.empty() ? nullptr : AddTable(part.shifts),
      .entries = scan.set.sparse.entries,
      .tiles = scan.set.sparse.tiles,
      .windows = AddTable<TileWindow>(plan.windows),
      .window_count = static_cast<uint32_t>(plan.windows.size()),
      .uses = AddTable<TileUse>(plan.uses),
      .samples = AddTable<SampleTiles>(plan.samples),
      .sample_count = static_cast<uint32_t>(samples),
      .shares_windows = frames > 1 && plan.entries >= kEntriesToShare * std::ssize(plan.windows),
      .tile_sums = reinterpret_cast<double*>(scratch_ + tables_.size())};
  RETICLE_RETURN_IF_ERROR(Check(
      cudaMemcpyAsync(scratch_, tables_.data(), tables_.size(), cudaMemcpyHostToDevice, stream_)));

  const int64_t room = (kSparseScratchBytes - std::ssize(tables_)) / int64_t{sizeof(double)};
  const int64_t rounds = CeilDiv(frames, room / (std::ssize(plan.uses) + samples));
  const int64_t at_once = CeilDiv(frames, rounds);
  // The kernel writes few radiances straight to the host, which saves a copy.
  const bool is_pinned = !scan.writes_to_gpu && frames * samples <= ScanPlan::kMaxSamples;
  const int64_t row_bytes = samples * int64_t{sizeof(double)};
  for (int64_t first = 0; first < frames; first += at_once) {
    double* const rows = scan.radiances.data() + first * part.pitch;
    launch.first_frame = static_cast<int32_t>(first);
    launch.frame_count = static_cast<int32_t>(std::min(at_once, frames - first));
    launch.pitch = scan.writes_to_gpu ? part.pitch : samples;
    launch.radiances = scan.writes_to_gpu ? rows
                       : is_pinned        ? radiances_ + first * samples
                                          : launch.tile_sums + at_once * std::ssize(plan.uses);
    RETICLE_RETURN_IF_ERROR(Check(LaunchSparse(launch, stream_)));
    if (scan.writes_to_gpu || is_pinned) continue;
    RETICLE_RETURN_IF_ERROR(
        Check(cudaMemcpy2DAsync(rows, part.pitch * sizeof(double), launch.radiances, row_bytes,
                                row_bytes, launch.frame_count, cudaMemcpyDeviceToHost, stream_)));
  }
  RETICLE_RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream_)));
  for (int64_t frame = 0; is_pinned && frame < frames; ++frame)
    std::copy_n(radiances_ + frame * samples, samples, scan.radiances.data() + frame * part.pitch);
  return absl::OkStatus();
}

const std::byte* SparseRunner::AddBytes(Bytes table) {
  const int64_t start = std::ssize(tables_);
  tables_.insert(tables_.end(), table.begin(), table.end());
  tables_.resize(RoundUp(std::ssize(tables_), kAlignment));
  return scratch_ + start;
}

}  // namespace reticle::gpu
