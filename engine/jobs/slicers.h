// Cuts the samples of a frame, or of a stack, into slices of bounded work. Between two slices a
// node gives other sessions their turns, and a caller in place can be interrupted. Work is counted
// in multiplications.
#ifndef RETICLE_ENGINE_JOBS_SLICERS_H_
#define RETICLE_ENGINE_JOBS_SLICERS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "core/backend.h"
#include "core/model/scene_layout.h"
#include "engine/sets/set_copy.h"

namespace reticle::engine {

// How much work goes in one slice.
struct SliceSizes {
  int64_t frame_work = 0;
  int64_t stack_work = 0;  // A slice of a stack takes about as long as a scan of this much.
  int64_t group = 1;       // Where it can, a slice of a frame has a multiple of so many placements.
};

// Checked samples of one set, with device addresses in place of names.
struct Sampling {
  uint32_t set_id = 0;
  DeviceSet set;
  PlacedSamples placed;
  std::optional<Resampling> resampling;  // Only for samples at angles.
  SetCopy* copy = nullptr;               // The set's, if it has one.
  double zero_share = 0;  // The share of the set's tiles that are skipped for being all 0.
  // If a dense set's sparse form is read, the memory that has it.
  const SpareMemory* sparse_spare = nullptr;
  int64_t sparse_work = 1;  // For each sum, if the set's sparse form is read.
  // These three are as in StackScan, for the whole stack.
  std::vector<FrameViews> views = {};
  int32_t most_views = 1;
  std::vector<SubpixelOffset> sample_offsets = {};
  std::vector<PixelRun> runs_read = {};  // If only some parts of whole frames should go to a GPU.

  // A sum is the radiance at one placement. A sample between pixels takes several.
  int64_t sums() const { return std::ssize(placed.placements); }
  int64_t WorkPerSum() const;
  // The scan of all the placements, which points into this Sampling.
  Scan ScanOf(DeviceScene scene, std::span<double> sums) const;
};

// Cuts a sample at an angle into parts, if it is more than a slice by itself and the back end can.
class SampleParts {
 public:
  SampleParts(const Sampling& sampling, int64_t work, const BackendInfo& backend);

  // The most host memory that the parts of a sample leave for one another, on each view.
  static int64_t MostBytes(Shape reticle);

  int64_t count() const { return count_; }
  // Returns nullopt if samples run whole. The parts of a sample must run in order.
  std::optional<SamplePart> Part(int64_t index);

 private:
  int64_t rows_;
  int64_t count_ = 1;
  std::vector<SamplePart::Carry> carries_;
};

template <typename AnyScan>
struct Slice {
  AnyScan scan;  // It points into its slicer.
  int64_t work;
};

// A slice of a frame is some of its samples. The neighbours of a sample stay together.
class FrameSlicer {
 public:
  FrameSlicer(Sampling sampling, SliceSizes sizes, const BackendInfo& backend);

  const Sampling& sampling() const { return sampling_; }
  bool done() const { return sums_done_ == sampling_.sums(); }
  // The next samples, for about `work`. `sums` has room for those of the whole frame.
  Slice<Scan> Next(DeviceScene scene, std::span<double> sums, int64_t work);

 private:
  Sampling sampling_;
  SampleParts sample_parts_;
  int64_t group_;
  int64_t sums_done_ = 0;
  int64_t next_part_ = 0;  // Of the next sample.
};

// A slice of a stack is some of its frames under some of its samples.
class StackSlicer {
 public:
  StackSlicer(Sampling sampling, StackPixels scenes, SceneLayout layout, SliceSizes sizes,
              const BackendInfo& backend);

  const Sampling& sampling() const { return sampling_; }
  const StackPixels& scenes() const { return scenes_; }
  bool done() const;
  // The rows of sums in all: one for each frame, or for each view.
  int64_t rows() const { return RowsOf(0, scenes_.frames); }
  // The room that the host needs to blend samples' neighbours, or 0 if it has none to blend.
  int64_t unblended_sums() const {
    return sampling_.placed.blends.empty() ? 0 : slice_frames_ * sampling_.sums();
  }
  // What the device has to be given of the frames.
  int64_t sent_bytes() const;
  // Of the scene, only `missing` counts. `sums` is the whole stack's radiances, or else that room,
  // which is used again.
  Slice<StackScan> Next(DeviceScene scene, std::span<double> sums);
  // If it has that room, call this after each slice has run. When that was the last slice of its
  // frames, this writes their rows of the whole stack's `radiances`.
  void BlendFinishedFrames(std::span<const double> sums, std::span<double> radiances) const;

 private:
  // How many slices, one after another, have the same frames.
  int64_t SlicesOfSameFrames() const;
  int64_t RowsOf(int64_t first_frame, int64_t frames) const;

  Sampling sampling_;
  StackPixels scenes_;
  SceneLayout layout_;
  SampleParts sample_parts_;
  int64_t speedup_;  // How many of its multiplications take the time of one in a scan.
  int64_t slice_frames_;
  int64_t slice_sums_;
  int64_t next_ = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_SLICERS_H_
