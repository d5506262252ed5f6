#include "engine/jobs/slicers.h"

#include <algorithm>
#include <cmath>

#include "core/planning/products.h"

namespace reticle::engine {
namespace {

// Work counts only multiplications, so this bounds the bytes that a slice of a stack reads.
constexpr int64_t kMostSliceBytes = 256 << 20;
// This bounds the sums of neighbours that a stack holds until it blends them.
constexpr int64_t kMostUnblendedBytes = 32 << 20;

// The sparse kernels are quickest with so many frames at a time, which gain this much by it.
constexpr int64_t kSparseFrameStep = 32;
constexpr int64_t kSparseSpeedup = 4;

// The size of the fewest equal pieces of `count` that have at most about `most`. Where there is
// room it is a multiple of `step`.
int64_t EvenSize(int64_t count, int64_t most, int64_t step) {
  const int64_t even = CeilDiv(count, CeilDiv(count, std::max<int64_t>(most, 1)));
  return std::min(count, even >= 2 * step ? RoundUp(even, step) : even);
}

}  // namespace

int64_t Sampling::WorkPerSum() const {
  if (set.sparse) return sparse_work;
  // A tile counts as full, since a partial one takes about as long.
  const int64_t pixels = int64_t{TileCount(set.shape.reticle)} * kTilePixels;
  if (!resampling) return pixels;
  if (placed.blends.empty()) return pixels * CostPerPixel(*resampling);
  // Neighbours share the turning of the template.
  return pixels * (1 + CostPerPixel(*resampling) * placed.samples() / sums());
}

Scan Sampling::ScanOf(DeviceScene scene, std::span<double> sums) const {
  return {scene, set, placed.placements, sums, resampling ? &*resampling : nullptr, placed.degrees};
}

SampleParts::SampleParts(const Sampling& sampling, int64_t work, const BackendInfo& backend)
    : rows_(int64_t{TileCount(sampling.set.shape.reticle)} * kTileRows) {
  if (!sampling.resampling || !backend.splits_samples) return;
  const int64_t whole = sampling.set.shape.reticle.pixels() * CostPerPixel(*sampling.resampling);
  count_ = std::min(CeilDiv(whole, work), rows_);
  if (count_ > 1) carries_.resize(sampling.most_views);
}

int64_t SampleParts::MostBytes(Shape reticle) {
  return static_cast<int64_t>(kTilePixels * sizeof(float) +
                              sizeof(double) * kMostNeighbours * TileCount(reticle));
}

std::optional<SamplePart> SampleParts::Part(int64_t index) {
  if (count_ == 1) return std::nullopt;
  return SamplePart{static_cast<int32_t>(rows_ * index / count_),
                    static_cast<int32_t>(rows_ * (index + 1) / count_), carries_.data()};
}

FrameSlicer::FrameSlicer(Sampling sampling, SliceSizes sizes, const BackendInfo& backend)
    : sampling_(std::move(sampling)),
      sample_parts_(sampling_, sizes.frame_work, backend),
      group_(sizes.group) {}

Slice<Scan> FrameSlicer::Next(DeviceScene scene, std::span<double> sums, int64_t work) {
  const int64_t each = sampling_.WorkPerSum();
  const int64_t wanted = sample_parts_.count() > 1 ? 1 : RoundUp(CeilDiv(work, each), group_);
  int64_t end = std::min(sampling_.sums(), sums_done_ + wanted);
  if (const std::vector<Blend>& blends = sampling_.placed.blends; !blends.empty()) {
    const auto next = std::ranges::lower_bound(blends, end, {}, &Blend::first);
    end = next != blends.end() ? next->first : sampling_.sums();
  }
  Slice<Scan> slice{sampling_.ScanOf(scene, sums).Slice(sums_done_, end - sums_done_),
                    (end - sums_done_) * each / sample_parts_.count()};
  slice.scan.part = sample_parts_.Part(next_part_);
  next_part_ = (next_part_ + 1) % sample_parts_.count();
  if (next_part_ == 0) sums_done_ = end;
  return slice;
}

StackSlicer::StackSlicer(Sampling sampling, StackPixels scenes, SceneLayout layout,
                         SliceSizes sizes, const BackendInfo& backend)
    : sampling_(std::move(sampling)),
      scenes_(std::move(scenes)),
      layout_(layout),
      sample_parts_(sampling_, sizes.stack_work, backend) {
  const std::vector<Placement>& placements = sampling_.placed.placements;
  const int64_t frames = scenes_.frames;
  const int64_t sums = std::max<int64_t>(sampling_.sums(), 1);
  const bool is_product =
      !sampling_.resampling && CountAtFirstOffset(placements) == placements.size();
  // A product gains by using each pixel again, so by no more than its frames or its samples.
  speedup_ = is_product ? std::min({backend.stack_speedup, frames, sums}) : 1;
  if (sampling_.set.sparse) speedup_ = std::min(kSparseSpeedup, frames);
  const int64_t frame_rows = CeilDiv(rows(), frames);
  // A slice is this many pairs of a frame and a placement.
  const int64_t pairs =
      sample_parts_.count() > 1
          ? 1
          : std::max<int64_t>(1, sizes.stack_work * speedup_ / sampling_.WorkPerSum() / frame_rows);
  // Each slice reads its frames and its reticles afresh, which costs least if it is near to square.
  int64_t wanted = std::max(static_cast<int64_t>(std::sqrt(2 * pairs)), pairs / sums);
  const int64_t step = sampling_.set.sparse ? kSparseFrameStep : kProductFrameStep;
  if (sampling_.set.sparse) wanted = std::max(wanted, std::min(pairs, step));
  if (!sampling_.placed.blends.empty())
    wanted = std::min(wanted, kMostUnblendedBytes / (sums * int64_t{sizeof(double)}));
  slice_frames_ = EvenSize(frames, std::min(wanted, kMostSliceBytes / layout.bytes()), step);
  const int64_t most_sums = sampling_.most_views > 1 ? StackScan::kMostBlendedSamples : sums;
  slice_sums_ = EvenSize(sums, std::min(most_sums, pairs / slice_frames_), kProductSampleStep);
}

int64_t StackSlicer::RowsOf(int64_t first_frame, int64_t frames) const {
  const std::vector<FrameViews>& views = sampling_.views;
  return views.empty() ? frames : views[first_frame + frames - 1].end() - views[first_frame].first;
}

int64_t StackSlicer::sent_bytes() const {
  if (sampling_.runs_read.empty()) return scenes_.pixels.size();
  return scenes_.frames * PixelsIn(sampling_.runs_read) * layout_.pixel_bytes();
}

int64_t StackSlicer::SlicesOfSameFrames() const {
  return CeilDiv(sampling_.sums(), slice_sums_) * sample_parts_.count();
}

bool StackSlicer::done() const {
  return next_ == CeilDiv(scenes_.frames, slice_frames_) * SlicesOfSameFrames();
}

void StackSlicer::BlendFinishedFrames(std::span<const double> sums,
                                      std::span<double> radiances) const {
  if (next_ % SlicesOfSameFrames() != 0) return;
  const int64_t first = (next_ / SlicesOfSameFrames() - 1) * slice_frames_;
  const int64_t frames = std::min(slice_frames_, scenes_.frames - first);
  const int64_t samples = sampling_.placed.samples();
  BlendNeighbours(sampling_.placed.blends, sums.first(frames * sampling_.sums()),
                  radiances.subspan(first * samples, frames * samples));
}

Slice<StackScan> StackSlicer::Next(DeviceScene scene, std::span<double> sums) {
  const int64_t pitch = sampling_.sums();
  const int64_t first_frame = next_ / SlicesOfSameFrames() * slice_frames_;
  const int64_t first_sum = next_ % SlicesOfSameFrames() / sample_parts_.count() * slice_sums_;
  const int64_t frames = std::min(slice_frames_, scenes_.frames - first_frame);
  const int64_t count = std::min(slice_sums_, pitch - first_sum);
  scene = {nullptr, layout_.shape, layout_.type, scene.missing};
  Scan row =
      sampling_.ScanOf(scene, sums.subspan(unblended_sums() > 0 ? 0 : first_frame * pitch, pitch));
  row.part = sample_parts_.Part(next_++ % sample_parts_.count());
  const bool is_partial = !scenes_.runs.empty();
  StackScan slice{.scan = row.Slice(first_sum, count),
                  .pixels = &scenes_.pixels,
                  .first_frame = first_frame,
                  .frames = frames,
                  .pitch = pitch,
                  .order = scenes_.order,
                  .on_gpu = scenes_.on_gpu,
                  .most_views = sampling_.most_views,
                  .runs = is_partial ? scenes_.runs : sampling_.runs_read,
                  .is_partial = is_partial};
  if (!sampling_.views.empty())
    slice.views = std::span(sampling_.views).subspan(first_frame, frames);
  if (slice.blends())
    slice.sample_offsets = std::span(sampling_.sample_offsets).subspan(first_sum, count);
  const int64_t work = RowsOf(first_frame, frames) * count * sampling_.WorkPerSum();
  return {slice, work / speedup_ / sample_parts_.count()};
}

}  // namespace reticle::engine
